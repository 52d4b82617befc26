"""The longest-match tokenizer, and what it saves."""

from dataclasses import replace
from typing import Self

from workbench.core.run import Run
from workbench.core.saved_form import SavedForm
from workbench.support.checks import whole_number
from workbench.support.messages import ConfigError, InputError, Setting
from workbench.text.definition import Definition, wrapping_in_roles
from workbench.text.longest_match.encoder import LongestMatchEncoder
from workbench.text.pipeline.added_tokens import AddedToken
from workbench.text.saved_form import describe, restore_pipeline, restore_vocabulary
from workbench.text.tokenizer import TextTokenizer
from workbench.text.vocabulary import CHARACTERS, EOS, LONGEST_MATCH_IDS, PAD, SOS, UNK


class LongestMatchTokenizer(TextTokenizer):
    """A tokenizer that takes the longest token that fits. `LongestMatchTrainer` and `load_tokenizer` make one.

    >>> trainer = wb.LongestMatchTrainer(["low lower lowest"])
    >>> trainer.train(trainer.vocab_size + 2).tokenizer().tokenize("slowé")
    ['s', 'low', '<|UNK|>']
    """

    _encoder_class = LongestMatchEncoder
    _lists_tokens_as_text = True

    def __init__(self, definition: Definition, run: Run | None = None) -> None:
        super().__init__(replace(definition, pipeline=wrapping_in_roles(definition.pipeline)), run)

    def encode(
        self,
        text: str | bytes,
        *,
        special: bool = True,
        add_special_tokens: bool = False,
        pad_to_tokens: int | None = None,
    ) -> list[int]:
        """Return the ids of a text. `pad_to_tokens` wraps them in SOS and EOS, and adds PAD up to that many.

        With `special=False`, special tokens in the text are read as ordinary text.
        `add_special_tokens` wraps it in SOS and EOS.

        >>> wb.LongestMatchTrainer(["abc"]).tokenizer().encode("ab", pad_to_tokens=5)
        [-1, 1, 2, -2, 0]
        """
        ids = super().encode(text, special=special, add_special_tokens=add_special_tokens or pad_to_tokens is not None)
        if pad_to_tokens is None:
            return ids
        n_pads = whole_number(Setting("pad_to_tokens"), pad_to_tokens, 0, 2**31) - len(ids)
        if n_pads < 0:
            needed = f"the text needs {len(ids):,} tokens with SOS and EOS, more than "
            raise InputError(needed, Setting("pad_to_tokens", pad_to_tokens))
        return ids + [self.vocabulary.added[PAD]] * n_pads

    def with_non_negative_ids(self) -> Self:
        """Return the same tokenizer with SOS, EOS and UNK as its last three ids, so that all can index an embedding.

        >>> tokenizer = wb.LongestMatchTrainer(["abc"]).tokenizer().with_non_negative_ids()
        >>> tokenizer.bos_id, tokenizer.vocab_size
        (96, 99)
        """
        vocabulary = self.vocabulary.with_trailing([SOS, EOS, UNK])
        if self.run is None:  # Only a run moves its special tokens when it is cut short.
            vocabulary = vocabulary.with_trailing(())
        return self._with_vocabulary(vocabulary, self.run)

    def _describe(self) -> SavedForm:
        merges, details = describe(self._definition)
        return SavedForm(merges, {"alphabet": b"".join(self.vocabulary.atoms).decode(), **details})


def restore_tokenizer(saved: SavedForm) -> LongestMatchTokenizer:
    """Make the tokenizer that was saved. Nothing in the files is trusted."""
    details = saved.details
    atoms = [char.encode() for char in details["alphabet"]]
    vocabulary = restore_vocabulary(saved, atoms, CHARACTERS).checked(lowest_id=LONGEST_MATCH_IDS[UNK])
    pipeline = restore_pipeline(details)
    has_its_specials = pipeline.added == tuple(map(AddedToken, LONGEST_MATCH_IDS))
    if not has_its_specials or vocabulary.added[PAD] != 0 or 0 in vocabulary.tokens:  # The other ids may have moved.
        raise ConfigError("longest match has PAD at id 0, SOS, EOS and UNK, and no other special token")
    run = Run.from_json(details["run"], vocabulary.rules)
    return LongestMatchTokenizer(Definition(details["scheme"], vocabulary, pipeline), run)
