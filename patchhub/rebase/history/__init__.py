"""What upstream's commits say about a patch."""
