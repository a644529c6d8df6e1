"""Package definitions: read them, fetch their patches, and carry the series to a release."""
