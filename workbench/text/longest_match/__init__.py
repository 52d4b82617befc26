"""Longest-match BPE."""
