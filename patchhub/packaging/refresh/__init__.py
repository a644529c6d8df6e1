"""Carry the patches of a package definition to another release, in place."""
