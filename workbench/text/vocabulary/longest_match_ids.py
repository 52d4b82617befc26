"""The four special tokens that every longest-match tokenizer has."""

PAD = "<|PAD|>"
SOS = "<|SOS|>"
EOS = "<|EOS|>"
UNK = "<|UNK|>"
SPECIAL_IDS = {PAD: 0, SOS: -1, EOS: -2, UNK: -999}
