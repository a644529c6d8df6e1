"""What upstream did to the names that a patch uses, in the files that the patched file can see."""
