"""What Nix files say about sources and patches, read from their syntax. Nix is never run."""
