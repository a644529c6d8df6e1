"""What patchhub writes for Nix: lock files, and `patches` lists."""
