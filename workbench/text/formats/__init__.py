"""Other libraries' formats for text tokenizers, each in a module that reads it into a `Definition` and writes it.

`format.py` says what such a module provides, and `recognising.py` has the table of them. This file has only the names
that `export` takes, so that listing them imports nothing heavy.
"""

BPE_EXPORTS = ("huggingface", "sentencepiece", "gpt2", "tiktoken", "uni", "uni-gpt2", "tsv")
LONGEST_MATCH_EXPORTS = ("vocab-json",)
