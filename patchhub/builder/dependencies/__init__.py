"""What a release needs to build, found from its own files and from tries that fail."""
