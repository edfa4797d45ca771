"""The interpreter: finds what the store lacks, and makes it within the limits and the budget."""
