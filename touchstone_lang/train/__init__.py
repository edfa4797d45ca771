"""Finished runs to the files that trainers load. It makes the data, and does not run the training."""
