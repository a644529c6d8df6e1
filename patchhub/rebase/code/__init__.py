"""Source files as lines, scopes and syntax."""
