"""The frozen, versioned models that the compiler writes and every later stage reads."""
