"""Find where each hunk goes in a file."""
