"""Finds a release's build dependencies, from its own files and from the errors of trial builds."""
