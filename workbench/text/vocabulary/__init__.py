"""A text vocabulary, and what can be done with it alone."""
