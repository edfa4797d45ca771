"""Reads the files that a user brings: cases, gold labels and recorded answers."""
