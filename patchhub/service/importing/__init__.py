"""Package definitions, loaded as catalog entries."""
