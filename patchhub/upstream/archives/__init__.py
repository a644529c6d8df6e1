"""Release archives, imported as git commits."""
