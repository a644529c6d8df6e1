"""The REST API. Each route parses, calls one use case, and returns its outcome."""
