"""Asking a model: two transports under one layer of retries, limits and cost."""
