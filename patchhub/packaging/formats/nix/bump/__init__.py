"""The edits that finish a bump of a Nix expression, and the checks that they break no other package."""
