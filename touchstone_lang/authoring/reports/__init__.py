"""What `watch`, `plan` and `test` print."""
