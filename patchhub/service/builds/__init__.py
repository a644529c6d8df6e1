"""Compile stored packages, and use the results."""
