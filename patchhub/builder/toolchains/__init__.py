"""Turns the values of axes into locked packages, installed in a shared cache."""
