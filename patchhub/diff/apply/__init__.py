"""Apply a patch to a tree, in memory or on disk."""
