"""A promptfoo config as a spec. `convert.py` is the way in. Nothing in a config is ever run."""
