"""Searches for one decision, guided by the mean field."""
