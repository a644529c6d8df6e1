"""One adapter for each format of package definition."""
