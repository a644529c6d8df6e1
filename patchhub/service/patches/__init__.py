"""Stored patches, and their verdicts on each release."""
