"""Debian source packages: a quilt series, with the files in `debian/` that name its upstream."""
