"""The store as files that are fit for code review: `PACKAGE/package.toml` and its patches."""
