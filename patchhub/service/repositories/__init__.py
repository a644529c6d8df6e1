"""Packaging repositories, whose patched packages the store follows."""
