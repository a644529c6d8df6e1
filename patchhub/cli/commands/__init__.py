"""The commands. `cli/main.py` lists which module has which."""
