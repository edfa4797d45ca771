"""Touchstone: a typed, declarative language for evaluating models and agents."""
