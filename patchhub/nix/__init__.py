"""Nix expressions and lock files. It knows no database, and runs no Nix code."""
