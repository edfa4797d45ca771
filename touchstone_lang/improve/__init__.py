"""Measures methods that improve a harness. They propose; everything here scores."""
