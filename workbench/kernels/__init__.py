"""Compiled code that several schemes share, and how it is compiled."""
