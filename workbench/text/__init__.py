"""Text: corpora, splitting, trainers, tokenizers and their file formats."""
