"""The merge steps, which place each hunk in the new release.

A new step goes in safe_steps.py if its result needs no review, and otherwise in proposals.py.
"""
