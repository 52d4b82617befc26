"""The rules for which pair wins among equal counts. The kernel compares the tokens' ranks, or else their spellings."""

import numpy as np

from workbench.core.run import Settings
from workbench.kernels.pair_training import Symbols
from workbench.text.pipeline.gpt2_alphabet import GPT2_ORDER
from workbench.text.vocabulary import TextVocabulary

TIES = ("lowest-ids", "huggingface", "greatest-bytes")

_GPT2_RANKS = np.argsort(GPT2_ORDER)  # the place of each byte in GPT-2's alphabet


def with_tie_rule(symbols: Symbols, vocabulary: TextVocabulary, settings: Settings) -> Symbols:
    """Give the kernel's symbols the run's rule for ties. Without one, the lowest ids win.

    tokenizers takes the lowest ids too, but numbers the bytes of a new vocabulary in GPT-2's order. Its parity trainer
    takes the greatest pair as GPT-2's alphabet spells it.
    """
    ties = settings["ties"]
    if ties == "lowest-ids":
        return symbols
    if ties == "huggingface" and "balance" not in settings:
        return symbols if settings["extends"] else symbols._replace(tie_ranks=_GPT2_RANKS)
    alphabet = vocabulary.alphabet
    spellings = [alphabet.text(alphabet.bare(vocabulary.tokens.get(id, b""))) for id in range(vocabulary.size)]
    if ties == "huggingface" and alphabet.is_byte_level:
        ranks = bytes(_GPT2_RANKS.tolist())
        spellings = [spelling.translate(ranks) for spelling in spellings]
    return symbols._replace(spellings=spellings)
