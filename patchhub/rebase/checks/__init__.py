"""Checks that send a merged result to review.

Those that read one file's lines are listed in `CHECKS` in merged.py. names.py runs those that parse.
"""
