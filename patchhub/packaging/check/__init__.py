"""Audit the patches of a whole packaging tree, with no store."""
