"""Carry the patches of a Nix expression to another release, in place."""
