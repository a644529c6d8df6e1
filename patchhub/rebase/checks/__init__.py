"""Checks that send a merged result to review. To add one, list it in `CHECKS` in merged.py."""
