"""Runs, workers and tokens."""
