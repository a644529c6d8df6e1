"""Commands that work on files, with no database."""
