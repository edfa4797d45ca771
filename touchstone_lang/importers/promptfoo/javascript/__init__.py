"""Translates simple JavaScript into an expression. The script is parsed, and never run."""
