"""Findings, status and the inbox, from stored results."""
