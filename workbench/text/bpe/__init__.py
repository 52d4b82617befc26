"""Byte-level and character-level BPE."""
