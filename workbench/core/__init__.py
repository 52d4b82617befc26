"""The idea that every scheme shares: merges, a vocabulary, a run, a trainer, a tokenizer and our two files."""
