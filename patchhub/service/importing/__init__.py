"""Nix expressions and quilt series, loaded as catalog entries."""
