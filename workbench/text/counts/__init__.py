"""The distinct pieces of a corpus and how often each occurs, which is all that BPE needs to know of it."""
