"""Candidates: whole patches that are offered for one that needs a person, and their order."""
