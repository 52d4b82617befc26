"""The distinct pieces of a corpus, counted."""
