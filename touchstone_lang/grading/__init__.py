"""The one evaluator: expressions, built-in functions, the trace and scoring.

This package is copied into every Harbor verifier, so it runs on Python 3.9, imports only the standard library, and
imports its own modules by relative name.
"""
