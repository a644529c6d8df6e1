"""Searches upstream's history for a patch's base, and for commits that contain the patch."""
