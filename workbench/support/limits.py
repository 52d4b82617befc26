"""The stated limits."""

MAX_VOCAB_SIZE = 2_000_000  # ids and ranks are packed in 21 bits
MAX_VOCAB_ATOMS = 2**27  # all tokens of a vocabulary, expanded
MAX_TRAINING_ATOMS = 500_000_000  # positions and pairs are numbered in 31 bits
MAX_COUNT = 2**61
MAX_BINS = 65_536
MAX_DIMENSIONS = 4_096
MAX_SET_DIMENSIONS = 63
MAX_LOOKAHEAD = 65_536
MAX_HORIZON = 1_000_000
MAX_PATTERN_REPEATS = 100_000  # compiling a split pattern writes its counted repeats out
MAX_PATTERN_SIZE = 2_000_000  # its characters, once they are written out
MAX_PATTERN_CHARS = 1_000_000
MAX_PATTERN_RANGES = 300_000  # the ranges in all its brackets; one property of Unicode has up to a thousand
MAX_PATTERN_DEPTH = 100
MAX_FILE_BYTES = 2**28  # a tokenizer's file; corpora have no limit
