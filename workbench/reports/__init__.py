"""Unattended runs: a parameterised notebook in, one HTML file out."""
