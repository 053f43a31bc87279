"""The catalog, which is the truth, and the indexes that derive from it."""
