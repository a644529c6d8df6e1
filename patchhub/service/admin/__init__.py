"""Backups, cleaning, health checks and metrics."""
