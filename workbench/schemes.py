"""The table of schemes. The command line, the panel, the reports, loading and resuming all derive from it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from workbench import options
from workbench.options import Option
from workbench.support.checks import one_of
from workbench.support.messages import Setting
from workbench.text.formats import BPE_EXPORTS, LONGEST_MATCH_EXPORTS

if TYPE_CHECKING:
    from workbench.core.task import Task


@dataclass(frozen=True)
class Scheme:
    """A way of training and encoding."""

    name: str
    title: str
    domain: Literal["text", "actions"]
    import_task: Callable[[], "type[Task[Any]]"]  # It is a call, so that reading the table imports no Numba.
    options: tuple[Option, ...]
    advice: str = ""  # a sentence on when to choose it
    formats: tuple[str, ...] = ()  # the formats that hold any new tokenizer of it; `export_formats` may have more
    takes_counts: bool = False  # whether it can train from `PieceCounts`
    has_offsets: bool = False  # whether the right part of a pair may lie some time steps after the left

    @property
    def option_names(self) -> tuple[str, ...]:
        return tuple(option.name for option in self.options)

    @property
    def task(self) -> "type[Task[Any]]":
        """The class that starts, restores and resumes this scheme."""
        return self.import_task()


def _text_bpe() -> "type[Task[Any]]":
    from workbench.text.bpe.trainer import BPETask

    return BPETask


def _longest_match() -> "type[Task[Any]]":
    from workbench.text.longest_match.trainer import LongestMatchTask

    return LongestMatchTask


def _set_bpe() -> "type[Task[Any]]":
    from workbench.actions.set_bpe.trainer import SetTask

    return SetTask


def _flat_bpe() -> "type[Task[Any]]":
    from workbench.actions.flat_bpe import FlatTask

    return FlatTask


def _fast() -> "type[Task[Any]]":
    from workbench.actions.fast import FastTask

    return FastTask


def _fast_plus() -> "type[Task[Any]]":
    from workbench.actions.fast_plus.tokenizer import FastPlusTask

    return FastPlusTask


def _tube() -> "type[Task[Any]]":
    from workbench.actions.tube.trainer import TubeTask

    return TubeTask


_TEXT_BPE = (
    options.SPLIT,
    options.NORMALIZER,
    options.SPECIAL_TOKENS,
    options.TIES,
    options.MIN_FREQUENCY,
    options.MAX_TOKEN_BYTES,
    options.BASE,
    options.WEIGHTS,
    options.TEMPERATURE,
    options.BALANCE,
    options.SUPERWORDS_FROM,
    options.SUPERWORDS_SAMPLE,
)

_ROWS = (
    Scheme(
        name="byte",
        title="byte-level BPE",
        advice="Tokens are made of bytes, so any text can be encoded. Most language models use this.",
        domain="text",
        import_task=_text_bpe,
        options=_TEXT_BPE,
        formats=tuple(name for name in BPE_EXPORTS if name != "sentencepiece"),
        takes_counts=True,
    ),
    Scheme(
        name="char",
        title="character-level BPE",
        advice="Tokens are made of whole characters, and rare characters fall back to bytes.",
        domain="text",
        import_task=_text_bpe,
        options=_TEXT_BPE,
        formats=("uni",),
        takes_counts=True,
    ),
    Scheme(
        name="longest_match",
        title="longest match",
        advice="A list of tokens without merge rules: encoding takes the longest that fits.",
        domain="text",
        import_task=_longest_match,
        options=(options.WORD_LEVEL,),
        formats=LONGEST_MATCH_EXPORTS,
    ),
    Scheme(
        name="set_bpe",
        title="Set-BPE",
        advice="The one to start with: a policy learns it well, and a robot can move while tokens still arrive.",
        domain="actions",
        import_task=_set_bpe,
        options=(*options.QUANTIZING, options.LOOKAHEAD, options.SPATIAL_VOCAB_SIZE),
        formats=("actioncodec2", "processor"),
        has_offsets=True,
    ),
    Scheme(
        name="bpe",
        title="flat BPE",
        advice="The simplest baseline with an error bound: BPE over the values, step after step.",
        domain="actions",
        import_task=_flat_bpe,
        options=(*options.QUANTIZING, options.LOOKAHEAD),
        formats=("actioncodec2", "processor"),
    ),
    Scheme(
        name="fast",
        title="FAST",
        advice="BPE over each chunk's frequencies. It has no kinds of dimension, and no bound on the error.",
        domain="actions",
        import_task=_fast,
        options=(options.SCALE, options.ORDER, options.HORIZON),
        formats=("processor",),
    ),
    Scheme(
        name="tube",
        title="tube",
        advice="Fewer tokens, nothing clipped, and hardly any need of masks. But the robot waits for most of a chunk.",
        domain="actions",
        import_task=_tube,
        options=(options.MAX_ERROR, options.HORIZON, options.NEEDS_START, *options.KINDS),
        formats=("processor",),
    ),
)
SCHEMES = {scheme.name: scheme for scheme in _ROWS}
"""The schemes that can be trained."""

FAST_PLUS = Scheme(name="fast_plus", title="FAST+", domain="actions", import_task=_fast_plus, options=())
"""This one is only opened."""


def scheme_named(name: object) -> Scheme:
    return FAST_PLUS if name == FAST_PLUS.name else SCHEMES[one_of(Setting("scheme"), name, SCHEMES)]


def schemes_for(domain: str) -> list[Scheme]:
    """The first is the domain's default."""
    return [scheme for scheme in SCHEMES.values() if scheme.domain == domain]
