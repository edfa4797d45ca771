"""Turns a case's input into a trace. Nothing here knows an expected answer.

A Python tool imports its two exceptions from here, so this file loads nothing else.
"""

MISS = "miss:"  # how the reason of a trial begins when a tool could not answer


class ToolError(Exception):
    """Raise it in a tool to give the model an error, as a real service would: no such order, say."""


class CannotAnswer(Exception):
    """Raise it in a tool that has no data for a call. The trial is an error, and never the model's failure."""
