"""What JavaScript's operators and patterns mean, for the scripts that an import has translated."""
