"""Patches that OpenEmbedded's maintainers carried across version bumps, and a scorer for rebasing tools."""
