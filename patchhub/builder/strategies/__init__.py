"""A strategy turns a tree and a toolchain into checks. None needs a store."""
