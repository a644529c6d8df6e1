"""A Nix derivation as the build."""
