"""Turns evals that were written for other tools into specs."""
