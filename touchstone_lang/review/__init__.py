"""The review room: people say whether they agree with the grading, and correct the spec where they do not."""
