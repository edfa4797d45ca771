"""Intervals, gates, audits and the choice of what to ship, as pure functions of results."""
