"""Packages and their releases."""
