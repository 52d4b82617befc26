"""Floats to integer cells, and back."""
