"""Undo damage from terminals, editors and web pages, by comparing with the target file."""
