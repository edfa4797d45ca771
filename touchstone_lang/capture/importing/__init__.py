"""Recordings made elsewhere, read as episodes."""
