"""Putting mistakes right: renaming, reordering, replacing and removing, and a preview of each."""
