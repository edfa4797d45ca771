"""Equality of formulas. An answer is read by our own parser, since sympy's parsers evaluate their input as Python."""
