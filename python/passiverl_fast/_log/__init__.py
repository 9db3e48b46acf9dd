"""Logs: their roles, building one from rows, scanning one in pieces, and their counts."""
