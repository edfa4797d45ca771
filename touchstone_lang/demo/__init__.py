"""`touchstone demo`: a small agent is captured, surveyed and benchmarked, with no key."""
