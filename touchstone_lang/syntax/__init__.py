"""Text to a tree with spans, and back. Knows nothing of names, types or files."""
