"""The catalog: the store as reviewable files, `PACKAGE/package.toml` and its patches."""
