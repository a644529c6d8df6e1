"""A person's decisions on proposals and conflicts."""
