"""Byte-level and character-level BPE tokenizers."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from types import MappingProxyType
from typing import Any, TypeVar, cast

from workbench.core.run import Run
from workbench.core.saved_form import SavedForm
from workbench.support.arrays import Array
from workbench.support.checks import INHERITED, whole_number
from workbench.support.utf8 import utf8
from workbench.text.bpe import editing, later_tokens
from workbench.text.bpe.balance import without_text
from workbench.text.bpe.dropout import encode_with_dropout
from workbench.text.bpe.encoder import BPEEncoder
from workbench.text.bpe.extending import transferred
from workbench.text.bpe.special_ids import LaterTokens
from workbench.text.definition import Definition
from workbench.text.formats import BPE_FORMATS
from workbench.text.pipeline.added_tokens import SpecialTokens, asked_for
from workbench.text.pipeline.normalizers import Normalizer, as_argument
from workbench.text.pipeline.pipeline import ChatTemplate, Pipeline
from workbench.text.pipeline.splitting import Split, Splitter
from workbench.text.saved_form import describe, describe_pipeline
from workbench.text.tokenizer import TextTokenizer
from workbench.text.vocabulary import BYTES, bytes_only

Matrix = TypeVar("Matrix")

_BYTE_SPECIALS = ("<|PAD|>", "<|BOS|>", "<|EOS|>", "<|MASK|>")


class BPETokenizer(TextTokenizer):
    """Text to ids and back, by BPE. Made by `TextTrainer.tokenizer` and `load_tokenizer`.

    >>> tokenizer = wb.TextTrainer(["low lower lowest"]).train(258).tokenizer()
    >>> tokenizer.encode("low")
    [257]
    """

    _formats = BPE_FORMATS

    def __init__(self, definition: Definition, run: Run | None = None) -> None:
        super().__init__(BPEEncoder(definition), run)

    @property
    def split(self) -> Split:
        """How text is cut into pieces: a name, a pattern, None, or an imported tokenizer's stages."""
        return self._definition.pipeline.splitter.split

    @property
    def normalizer(self) -> Normalizer:
        """How text is rewritten first: None, names such as "nfc", or an imported tokenizer's stages."""
        return as_argument(self._definition.pipeline.normalizers)

    @property
    def missing_bytes(self) -> bytes:
        """The bytes that an imported vocabulary has no token for. Encoding one raises."""
        return self.vocabulary.missing_bytes

    @property
    def config(self) -> Mapping[str, Any]:
        """The roles, the template's ends, the chat template and the length, by the names that `with_config` takes."""
        return MappingProxyType(editing.config_of(self._definition.pipeline))

    def encode(
        self,
        text: str | bytes,
        *,
        special: bool = True,
        add_special_tokens: bool = False,
        dropout: float = 0,
        seed: int | None = None,
    ) -> list[int]:
        """The ids of a text. With `special=False`, special tokens in it are read as ordinary text.

        `add_special_tokens` wraps it as the model's template says. `dropout` is the chance that a possible merge is
        passed over in each round, and the same `seed` gives the same ids.

        >>> tokenizer = wb.TextTrainer(["low"], special_tokens=["<s>"]).train(259).tokenizer()
        >>> tokenizer.encode("low<s>")
        [257, 258]
        >>> tokenizer.with_config(add_bos=True).encode("low", add_special_tokens=True)
        [258, 257]
        >>> tokenizer.encode("low", dropout=1)
        [108, 111, 119]
        """
        if dropout:
            ids = self.encode_batch([text], special=special, dropout=dropout, seed=seed)[0].tolist()
        else:
            ids = self.encoder.encode(utf8(text), special)
        return self._wrapped(ids) if add_special_tokens else ids

    def encode_batch(
        self, texts: Iterable[str | bytes], *, special: bool = True, dropout: float = 0, seed: int | None = None
    ) -> list[Array]:
        """One int32 array of ids per text, using all cores. With `dropout`, each text has a draw of its own.

        >>> [row.tolist() for row in wb.ByteTokenizer().encode_batch(["a", "bc"])]
        [[97], [98, 99]]
        """
        if dropout:
            return encode_with_dropout(self.encoder, texts, special, dropout, seed)
        return self.encoder.encode_batch(texts, special)

    def with_special_tokens(self, special_tokens: SpecialTokens) -> "BPETokenizer":
        """A new tokenizer that has these special tokens too. They follow the last id, unless a map states theirs.

        It keeps the run, which resumes to the same merges.

        >>> wb.ByteTokenizer().with_special_tokens(["<|tool|>"]).encode("a<|tool|>")
        [97, 260]
        """
        asked = asked_for(special_tokens)
        definition = editing.with_special_tokens(self._definition, asked)
        return BPETokenizer(definition, self.run and later_tokens.noting(self.run, self._definition, asked))

    def with_config(
        self,
        *,
        bos: str | None = INHERITED,
        eos: str | None = INHERITED,
        pad: str | None = INHERITED,
        unk: str | None = INHERITED,
        sep: str | None = INHERITED,
        cls: str | None = INHERITED,
        mask: str | None = INHERITED,
        add_bos: bool = INHERITED,
        add_eos: bool = INHERITED,
        chat_template: ChatTemplate | None = INHERITED,
        max_length: int | None = INHERITED,
    ) -> "BPETokenizer":
        """A new tokenizer with other roles for its special tokens, or another template. What is not given stays.

        `add_bos` and `add_eos` say whether the template puts those tokens around a text; a role alone adds nothing.
        `chat_template` is Jinja source and `max_length` the model's longest input; both are for transformers.

        >>> tokenizer = wb.ByteTokenizer().with_config(bos="<|MASK|>", add_eos=False)
        >>> tokenizer.encode("a", add_special_tokens=True)
        [259, 97]
        """
        roles = {"bos": bos, "eos": eos, "pad": pad, "unk": unk, "sep": sep, "cls": cls, "mask": mask}
        others = {"add_bos": add_bos, "add_eos": add_eos, "chat_template": chat_template, "max_length": max_length}
        changes = {name: value for name, value in (roles | others).items() if value is not INHERITED}
        pipeline = editing.with_config(self._definition.pipeline, changes)
        return BPETokenizer(replace(self._definition, pipeline=pipeline), self.run)

    def transfer_embeddings(self, matrix: Matrix, old: "BPETokenizer") -> Matrix:
        """From an array or tensor with a row for each id of `old`, one with a row for each id of this tokenizer.

        A token that `old` has keeps its row. Any other gets the mean of the rows that `old` encodes it to, or
        of all rows if there are none.

        >>> old = wb.TextTrainer(["ab"]).tokenizer()
        >>> new = wb.TextTrainer(["ab"], base=old).train(257).tokenizer()
        >>> new.transfer_embeddings(np.arange(256.0), old)[-2:].tolist()
        [255.0, 97.5]
        """
        if not isinstance(old, BPETokenizer):
            raise TypeError(f"old must be the BPE tokenizer that the matrix belongs to, not {old!r:.80}")
        return cast(Matrix, transferred(matrix, old.encoder.definition, self._definition))

    def __repr__(self) -> str:
        text = super().__repr__().removesuffix(">")
        if self.vocabulary.n_admitted:
            text += f" ({self.vocabulary.n_admitted:,} admit a character)"
        if self.missing_bytes:
            text += f", lacks {len(self.missing_bytes)} bytes"
        return f"{text}>"

    def _with(self, definition: Definition, run: Run | None = None) -> Any:
        return BPETokenizer(definition, run)

    def _truncated(self, n_merges: int, run: Run | None) -> Any:
        """Before the first superword, it has the split of the first phase again."""
        later = LaterTokens.of(self._definition, run)
        definition = later.taken_from(self._definition) if later else self._definition
        definition = replace(definition, vocabulary=definition.vocabulary.truncated(n_merges))
        if self.run and "first_split" in self.run.kept and not (run and run.phases[-1].n_merges):
            splitter = Splitter.from_json(self.run.kept["first_split"])
            definition = replace(definition, pipeline=replace(definition.pipeline, splitter=splitter))
        return BPETokenizer(later.put_into(definition) if later else definition, run)

    def _describe(self) -> SavedForm:
        merges, details = describe(self._definition)
        settings = {
            "split": self._definition.pipeline.splitter.to_json(),
            "ignore_merges": self.vocabulary.ignore_merges,
            "max_seq_len": self._max_length,
        }
        later = self._later_details()
        has_later_run = self.run is not None and bool(self.run.kept or self.run.groups)
        if later or has_later_run or self._definition.pipeline.format_version > 1:
            settings["format_version"] = 2
        if later.get("template", ()) is None or (self.run and _needs_format_3(self.run)):
            settings["format_version"] = 3
        return SavedForm(merges, settings | details | later)

    def _later_details(self) -> dict[str, Any]:
        """What format 1 has no place for, as far as there is any."""
        vocabulary = self.vocabulary
        later = describe_pipeline(self._definition.pipeline)
        if vocabulary.alphabet != BYTES:
            later["alphabet"] = vocabulary.alphabet.to_json()
            later["atoms"] = list(map(vocabulary.alphabet.name, vocabulary.atoms))
        if vocabulary.scores:
            later["scores"] = [vocabulary.scores.get(id) for id in range(vocabulary.size)]
        began_from_atoms = self.run is not None and self.run.n_base_merges is None
        if began_from_atoms and len(vocabulary.trailing) < len(vocabulary.added):
            later["trailing"] = list(vocabulary.trailing)
        return later

    def _describe_run(self, run: Run) -> dict[str, Any]:
        saved = run.to_json()
        saved["settings"]["extends"] = run.n_base_merges is not None
        if "parallel" in run.kept:
            saved["kept"]["parallel"] = list(map(without_text, run.kept["parallel"]))
        if len(run.phases) > 1:
            saved["n_word_merges"] = run.phases[0].n_merges
        return saved


def _needs_format_3(run: Run) -> bool:
    return any(run.kept.get("parallel", ())) or not run.kept.keys() <= {"first_split", "parallel"}


class ByteTokenizer(BPETokenizer):
    """No merges: the bytes are ids 0–255, then come PAD, BOS, EOS and MASK.

    >>> wb.ByteTokenizer(max_seq_len=4).batch(["hello"])["input_ids"].tolist()
    [[257, 104, 101, 258]]
    """

    export_formats = tuple(format.name for format in BPE_FORMATS if format.name != "sentencepiece")

    def __init__(self, max_seq_len: int = 512) -> None:
        pipeline = replace(Pipeline.of("gpt2", _BYTE_SPECIALS), wraps_in_roles=True)
        super().__init__(Definition("byte", bytes_only(_BYTE_SPECIALS), pipeline))
        self._max_length = whole_number("max_seq_len", max_seq_len, 2, 2**62)

    @property
    def max_seq_len(self) -> int | None:
        """The default `max_length` of `batch`. An edited or pruned copy is a `BPETokenizer`, which has none."""
        return self._max_length
