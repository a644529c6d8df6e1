"""Reasons to doubt a result that merged as text."""
