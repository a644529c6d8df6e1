"""Buildroot packages: a folder with a `.mk` file, a `.hash` file and patches."""
