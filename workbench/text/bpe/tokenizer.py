"""Byte-level and character-level BPE tokenizers, and what they save."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cache
from types import MappingProxyType
from typing import Any, TypeVar, cast

from workbench.core.run import Run
from workbench.core.saved_form import SavedForm
from workbench.support.arrays import Array
from workbench.support.checks import INHERITED, one_of, whole_number
from workbench.support.messages import Setting
from workbench.support.utf8 import utf8
from workbench.text.bpe.config import with_config
from workbench.text.bpe.encoder import BPEEncoder
from workbench.text.bpe.saved_run import describe_run, restore_run
from workbench.text.bpe.special_tokens import LaterTokens, with_later_tokens, with_renamed_tokens, with_special_tokens
from workbench.text.definition import Definition, wrapping_in_roles
from workbench.text.pipeline.added_tokens import ROLES, SpecialTokensLike, checked_token_texts, parse_special_tokens
from workbench.text.pipeline.normalizers import NormalizerLike, normalizer_argument
from workbench.text.pipeline.pipeline import ChatTemplate, Pipeline
from workbench.text.pipeline.pre_tokenizers import PreTokenizer, SplitLike
from workbench.text.saved_form import describe, restore_pipeline, restore_vocabulary
from workbench.text.tokenizer import TextTokenizer
from workbench.text.vocabulary import BYTE_TOKENS, BYTES, Alphabet, TextVocabulary, bytes_only

Matrix = TypeVar("Matrix")

UNITS = ("byte", "char")


class BPETokenizer(TextTokenizer):
    """A tokenizer that encodes text by BPE. It is made by `TextTrainer.tokenizer` and `load_tokenizer`.

    >>> tokenizer = wb.TextTrainer(["low lower lowest"]).train(258).tokenizer()
    >>> tokenizer.encode("low")
    [257]
    """

    _encoder_class = BPEEncoder

    @property
    def split(self) -> SplitLike:
        """How text is cut into pieces: a name, a pattern, None, or an imported tokenizer's stages."""
        return self._definition.pipeline.split

    @property
    def pattern(self) -> str | None:
        """The regular expression of a named `split`, as tiktoken takes it. It is None if the split has no name."""
        pattern = self._definition.pipeline.pre_tokenizer.pattern
        return pattern.text if pattern and pattern.name else None

    @property
    def normalizer(self) -> NormalizerLike:
        """How text is rewritten first: None, names such as "nfc", or an imported tokenizer's stages."""
        return normalizer_argument(self._definition.pipeline.normalizers)

    @property
    def missing_bytes(self) -> bytes:
        """The bytes that an imported vocabulary has no token for. Encoding one raises."""
        return self.vocabulary.missing_bytes

    @property
    def retired_ids(self) -> list[int]:
        """The ids that `without_tokens` took out of use."""
        return sorted(self.vocabulary.retired)

    @property
    def config(self) -> Mapping[str, Any]:
        """The roles, the template's ends, the chat template and the length, by the names that `with_config` takes."""
        pipeline = self._definition.pipeline
        head, tail = pipeline.wrapping
        roles = {role: pipeline.exported_roles.get(role) for role in ROLES}
        ends = {"add_bos": bool(head), "add_eos": bool(tail)}
        return MappingProxyType(
            {**roles, **ends, "chat_template": pipeline.chat_template, "max_length": pipeline.max_length}
        )

    def encode(
        self,
        text: str | bytes,
        *,
        special: bool = True,
        add_special_tokens: bool = False,
        dropout: float = 0,
        seed: int | None = None,
    ) -> list[int]:
        """Return the ids of a text. With `special=False`, special tokens in it are read as ordinary text.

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
        """Return one int32 array of ids per text, using all cores. With `dropout`, each text has a draw of its own.

        >>> [row.tolist() for row in wb.ByteTokenizer().encode_batch(["a", "bc"])]
        [[97], [98, 99]]
        """
        if dropout:
            from workbench.text.bpe.dropout import encode_with_dropout

            return encode_with_dropout(self.encoder, texts, special, dropout, seed)
        return self.encoder.encode_batch(texts, special)

    def with_special_tokens(self, special_tokens: SpecialTokensLike) -> "BPETokenizer":
        """Return a tokenizer that has these special tokens too. They follow the last id, unless a map states theirs.

        It keeps the run, which resumes to the same merges.

        >>> wb.ByteTokenizer().with_special_tokens(["<|tool|>"]).encode("a<|tool|>")
        [97, 260]
        """
        asked = parse_special_tokens(special_tokens)
        definition = with_special_tokens(self._definition, asked)
        run = self.run and with_later_tokens(self.run, self._definition, asked.texts, states_ids=bool(asked.ids))
        return BPETokenizer(definition, run)

    def with_tokens(self, tokens: Iterable[str]) -> "BPETokenizer":
        """Return a tokenizer that finds these words or tags in any text, and gives each one id, after the last.

        They are not special, so `special=False` and `skip_special_tokens` keep them. A text that is one token already
        stays as it is. It keeps the run.

        >>> wb.ByteTokenizer().with_tokens(["<think>"]).encode("a<think>", special=False)
        [97, 260]
        """
        from workbench.text.bpe import edits

        words = edits.new_words(self.encoder, checked_token_texts(Setting("tokens"), tokens))
        run = self.run and with_later_tokens(self.run, self._definition, [word.text for word in words])
        return BPETokenizer(edits.with_words(self._definition, words), run)

    def without_tokens(self, tokens: Iterable[int | str | bytes]) -> "BPETokenizer":
        """Return a tokenizer that never encodes to these tokens or ids, nor to those that are built on them.

        Every other id stays, and so does `vocab_size`. A retired id still decodes. The result holds no run.

        >>> tokenizer = wb.TextTrainer(["low lower lowest"]).train(259).tokenizer().without_tokens(["low"])
        >>> tokenizer.tokenize("low"), tokenizer.retired_ids
        (['lo', 'w'], [257, 258])
        """
        from workbench.text.bpe import edits

        ids = [id for id in self._ids_of(Setting("tokens"), tokens) if id not in self.vocabulary.retired]
        return BPETokenizer(edits.without_tokens(self._definition, ids)) if ids else self

    def with_renamed(self, names: Mapping[str, str]) -> "BPETokenizer":
        """Return a tokenizer in which special or added tokens have new names, given as a map from old to new.

        Each keeps its id, its roles and its places in the templates, and is read from text. It keeps the run.

        >>> wb.ByteTokenizer().with_renamed({"<|MASK|>": "<|tool|>"}).encode("<|tool|>")
        [259]
        """
        from workbench.text.bpe import edits

        if not isinstance(names, Mapping):
            raise TypeError(f"names must map each old name to its new one, not be {names!r:.60}")
        names = dict(zip(names, checked_token_texts("the new names", names.values()), strict=True))
        definition = edits.with_renamed(self._definition, names)
        return BPETokenizer(definition, self.run and with_renamed_tokens(self.run, self._definition, names))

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
        """Return a tokenizer with other roles for its special tokens, or another template. What is not given stays.

        `add_bos` and `add_eos` say whether the template puts those tokens around a text; a role alone adds nothing.
        `chat_template` is Jinja source and `max_length` the model's longest input; both are for transformers.

        >>> tokenizer = wb.ByteTokenizer().with_config(bos="<|MASK|>", add_eos=False)
        >>> tokenizer.encode("a", add_special_tokens=True)
        [259, 97]
        """
        roles = {"bos": bos, "eos": eos, "pad": pad, "unk": unk, "sep": sep, "cls": cls, "mask": mask}
        others = {"add_bos": add_bos, "add_eos": add_eos, "chat_template": chat_template, "max_length": max_length}
        changes = {name: value for name, value in (roles | others).items() if value is not INHERITED}
        pipeline = with_config(self._definition.pipeline, changes)
        return BPETokenizer(self._definition.with_pipeline(pipeline), self.run)

    def transfer_embeddings(self, matrix: Matrix, old: "BPETokenizer") -> Matrix:
        """Turn an array or tensor with a row for each id of `old` into one with a row for each id of this tokenizer.

        A token that `old` has keeps its row, even if it has since been renamed or retired. Any other gets the mean of
        the rows that `old` encodes it to, or of all rows if there are none.

        >>> old = wb.TextTrainer(["ab"]).tokenizer()
        >>> new = wb.TextTrainer(["ab"], base=old).train(257).tokenizer()
        >>> new.transfer_embeddings(np.arange(256.0), old)[-2:].tolist()
        [255.0, 97.5]
        """
        from workbench.text.bpe.embeddings import transfer_embeddings

        if not isinstance(old, BPETokenizer):
            raise TypeError(f"old must be the BPE tokenizer that the matrix belongs to, not {old!r:.80}")
        return cast(Matrix, transfer_embeddings(matrix, old.encoder.definition, self._definition))

    def __repr__(self) -> str:
        text = super().__repr__().removesuffix(">")
        if self.vocabulary.n_admitted:
            text += f" ({self.vocabulary.n_admitted:,} admit a character)"
        if self.missing_bytes:
            text += f", lacks {len(self.missing_bytes)} bytes"
        return f"{text}>"

    def _truncated(self, n_merges: int, run: Run | None) -> Any:
        """Cut it short. Before the first superword, it has the split of the first phase again."""
        later = LaterTokens(self._definition, run)
        definition = later.taken_from(self._definition)
        pipeline = definition.pipeline
        if self.run and len(self.run.phases) > 1 and not (run and run.phases[-1].n_merges):
            pipeline = replace(pipeline, pre_tokenizer=PreTokenizer.from_json(self.run.extras["first_split"]))
        definition = replace(definition, vocabulary=definition.vocabulary.truncated(n_merges), pipeline=pipeline)
        return BPETokenizer(later.put_into(definition), run)

    def _describe(self) -> SavedForm:
        merges, details = describe(self._definition)
        vocabulary = self.vocabulary
        alphabet = vocabulary.alphabet
        details |= {
            "alphabet": alphabet.to_json(),
            "atoms": None if alphabet == BYTES else list(map(alphabet.name, vocabulary.atoms)),
            "scores": list(map(vocabulary.scores.get, range(vocabulary.size))) if vocabulary.scores else [],
            "ignore_merges": vocabulary.ignore_merges,
            "max_seq_len": self._max_length,
        }
        if self._definition.stated_unit:
            details["unit"] = self._definition.stated_unit
        return SavedForm(merges, details)

    _describe_run = staticmethod(describe_run)


class ByteTokenizer(BPETokenizer):
    """A tokenizer with no merges: the bytes are ids 0–255, then come PAD, BOS, EOS and MASK.

    >>> wb.ByteTokenizer(max_seq_len=4).batch(["hello"])["input_ids"].tolist()
    [[257, 104, 101, 258]]
    """

    def __init__(self, max_seq_len: int = 512) -> None:
        super().__init__(_bytes_definition())
        self._max_length = whole_number(Setting("max_seq_len"), max_seq_len, 2, 2**62)

    @property
    def max_seq_len(self) -> int | None:
        """The default `max_length` of `batch`. An edited or pruned copy is a `BPETokenizer`, which has none."""
        return self._max_length

    def _with_vocabulary(self, vocabulary: TextVocabulary, run: Run | None) -> Any:
        return BPETokenizer(replace(self._definition, vocabulary=vocabulary), run)


@cache
def _bytes_definition() -> Definition:
    """Make the definition that every `ByteTokenizer` shares."""
    texts = ("<|PAD|>", "<|BOS|>", "<|EOS|>", "<|MASK|>")
    return Definition("byte", bytes_only(texts), wrapping_in_roles(Pipeline.of("gpt2", texts)))


def restore_tokenizer(saved: SavedForm) -> BPETokenizer:
    """Make the tokenizer that was saved. Nothing in the files is trusted."""
    details = saved.details
    alphabet = Alphabet.from_json(details["alphabet"])
    atoms = BYTE_TOKENS if details["atoms"] is None else list(map(alphabet.token, details["atoms"]))
    scores = {id: float(score) for id, score in enumerate(details["scores"]) if score is not None}
    vocabulary = restore_vocabulary(saved, atoms, alphabet)
    vocabulary = replace(vocabulary, ignore_merges=bool(details["ignore_merges"]), scores=scores).checked()
    if details["max_seq_len"] is not None:
        return ByteTokenizer(details["max_seq_len"])
    run = restore_run(details["run"], vocabulary.rules)
    definition = Definition(details["scheme"], vocabulary, restore_pipeline(details), details.get("unit"))
    one_of("the unit", definition.unit, UNITS)
    LaterTokens(definition, run)  # A damaged record of them is refused now, and not when the run resumes.
    return BPETokenizer(definition.checked(), run)
