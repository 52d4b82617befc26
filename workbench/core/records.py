"""The kinds of row in the tables of schemes, options and formats. A row names its code, and imports none."""

import importlib
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, Protocol

if TYPE_CHECKING:
    from workbench.core.run import Run
    from workbench.core.saved_form import SavedForm
    from workbench.core.tokenizer import Tokenizer
    from workbench.core.trainer import Trainer

Kind = Literal[
    "integer",
    "number",
    "flag",
    "text",
    "source",
    "texts",
    "tokens",
    "token-ids",
    "choice",
    "split",
    "normalizer",
    "per-dimension",
    "dimensions",
    "rotations",
    "thresholds",
    "by-group",
    "balance",
    "tokenizer",
]
"""How a value is typed on the command line or in a form."""


@dataclass(frozen=True)
class Option:
    """One keyword of a trainer or of a corpus's reader."""

    name: str
    kind: Kind
    label: str  # in the panel's form
    help: str
    default: str = ""  # in words, as help and placeholders show it
    choices: tuple[str, ...] = ()
    only_suggests: bool = False  # whether a form lets other values than `choices` be typed
    flag: str = ""  # on the command line, if not `--the-name`; "--x/--no-x" lets a flag be turned off
    bare_if_one: bool = False  # of the kind "texts": whether a single text is passed as it is, not in a list
    is_common: bool = False  # whether a form shows it before it is unfolded
    companion: "Option | None" = None  # no keyword, but a second flag and field whose value is joined to this one's

    @property
    def is_list(self) -> bool:
        """Whether its value is typed as several words."""
        return self.kind in ("texts", "tokens", "token-ids")


@dataclass(frozen=True)
class Format:
    """Another library's files."""

    name: str
    module: str  # for text, `text/formats/__init__.py` says what it must have

    @property
    def code(self) -> Any:
        return importlib.import_module(self.module)


@dataclass(frozen=True)
class Scheme:
    """A way of training and encoding."""

    name: str
    title: str
    domain: Literal["text", "actions"]
    module: str  # has `make_trainer`, `restore` and `resume`, as `SchemeCode` describes them
    options: tuple[Option, ...]
    formats: tuple[Format, ...] = ()  # those that may hold it; a tokenizer's `export_formats` are those that do
    takes_counts: bool = False  # whether it can train from `PieceCounts`
    plans_phases: bool = False  # whether `planned_vocab_size` shapes its run
    has_offsets: bool = False  # whether the right part of a pair may lie some time steps after the left

    @property
    def option_names(self) -> tuple[str, ...]:
        return tuple(option.name for option in self.options)

    @property
    def code(self) -> "SchemeCode":
        return importlib.import_module(self.module)


class SchemeCode(Protocol):
    """The module that a scheme's row names. One module may serve several rows."""

    def make_trainer(self, scheme: str, corpus: Any, planned_vocab_size: int | None, **settings: Any) -> "Trainer[Any]":
        """`settings` are among the row's options."""

    def restore(self, saved: "SavedForm") -> "Tokenizer":
        """The inverse of saving. It trusts nothing in the files."""

    def resume(self, tokenizer: Any, run: "Run", corpus: Any, **unsaved: Any) -> "Trainer[Any]":
        """A trainer where the tokenizer's run stopped. `unsaved` are its settings that hold text, given again."""
