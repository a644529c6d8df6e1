"""The default strategy: compile the units that a series touches."""
