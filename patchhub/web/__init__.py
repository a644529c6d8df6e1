"""The dashboard: pages rendered on the server, and forms that call the same use cases as the API."""
