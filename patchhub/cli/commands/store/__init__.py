"""Commands on the packages and patches in the store."""
