"""The table of options: keywords of the library's calls, declared once for the command line, the panel and the reports.

An option takes effect once it is in one of the groups here, or in a scheme's row. `parse_keywords` is the one way from
what was typed to what a call takes.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from workbench.options import syntax
from workbench.options.syntax import CHOICE, COLUMNS, FLAG, INTEGER, NUMBER, PATH, PATHS, TEXT, Syntax
from workbench.support.messages import InputError, Setting


@dataclass(frozen=True)
class Option:
    """One keyword of a call, with what a flag or a field needs to offer it."""

    name: str
    syntax: Syntax
    help: str
    default: str = ""  # the library's default, in words; a flag that states one can be turned off too
    choices: tuple[str, ...] = ()
    label: str = ""  # the label of its field in the panel; without one, it is given there as Python

    @property
    def word(self) -> str:
        """The name as the command line spells it. A flag gives one token, so the word for tokens is singular."""
        word = self.name.replace("_", "-")
        return word.removesuffix("s") if self.syntax in (syntax.TOKENS, syntax.TOKEN_IDS) else word

    def parse(self, typed: object) -> Any:
        """Read a text, or the texts of a list. Any other value, as papermill may give it, is taken as it is."""
        name = Setting(self.name)
        if self.syntax.is_verbatim and not isinstance(typed, str | list | dict):
            raise InputError(name, f" must be text, but arrived as {typed!r}; give it to papermill with -r, not -p")
        if isinstance(typed, str):
            return self.syntax.parse(name, [typed] if self.syntax.is_list else typed)
        if isinstance(typed, list) and self.syntax.is_list:
            return self.syntax.parse(name, typed)
        return typed


def parse_keywords(options: Iterable[Option], typed: Mapping[str, object]) -> dict[str, Any]:
    """Return the keywords for those of the options that were typed. The others keep the library's defaults."""
    given = [option for option in with_stated_ids(options) if typed.get(option.name) is not None]
    keywords = {option.name: option.parse(typed[option.name]) for option in given}
    if ids := keywords.pop(SPECIAL_TOKEN_IDS.name, None):
        keywords[SPECIAL_TOKENS.name] = join_special_tokens(keywords.get(SPECIAL_TOKENS.name, ()), ids)
    return keywords


def with_stated_ids(options: Iterable[Option]) -> list[Option]:
    """Return all that is typed for these keywords: `special_tokens` has a second flag and field, for stated ids."""
    typed = []
    for option in options:
        typed.append(option)
        if option.name == SPECIAL_TOKENS.name:
            typed.append(SPECIAL_TOKEN_IDS)
    return list(dict.fromkeys(typed))


def join_special_tokens(tokens: Iterable[str], ids: Mapping[str, int]) -> dict[str, int | None]:
    """Join special tokens and those at stated ids into the one map that the library takes."""
    others = tokens if isinstance(tokens, Mapping) else dict.fromkeys(tokens)
    return {**ids, **{token: id for token, id in others.items() if token not in ids}}


# Reading a corpus

COLUMN = Option("column", COLUMNS, "The column to read. For actions, repeat it or give a pattern.", label="Column")
ENCODING = Option("encoding", TEXT, "The encoding of text files.", "utf-8")
LINES = Option("lines", FLAG, "Each line is a document.")
GROUP_BY = Option("group_by", TEXT, "The column that names each row's group.", "its file", label="Group by column")
QUOTED = Option("quoted", FLAG, "Whether quotes between tabs follow the rules of CSV, or are text.", "automatic")
EPISODE_COLUMN = Option(
    "episode_column",
    COLUMNS,
    "The column of a table that numbers the episodes. Repeat it for columns that do so together.",
    label="Episode column",
)
FPS = Option("fps", NUMBER, "Steps per second. It replaces what the recording says.", label="Steps per second")
CUT_AT = Option(
    "cut_at",
    CHOICE,
    "Where episodes end: at every break, only with their files, or only as the columns of the shards say.",
    choices=("breaks", "files", "columns"),
)
AXES = Option(
    "axes",
    CHOICE,
    "What the axes of the actions hold.",
    choices=("steps,dimensions", "dimensions,steps", "episodes,steps,dimensions"),
)
HEADER = Option("header", FLAG, "Whether the first row of a CSV file names its columns.", "automatic")
ALLOW_INCOMPLETE = Option("allow_incomplete", FLAG, "Read what there is of a recording that lacks episodes or steps.")
REVISION = Option("revision", TEXT, "A branch, tag or commit of a dataset on the hub.", "LeRobot's")
SUBFOLDER = Option("subfolder", TEXT, "Where the recordings lie within the folder or the repository.")

READING = {
    "text": (COLUMN, ENCODING, LINES, GROUP_BY, QUOTED),
    "actions": (COLUMN, ENCODING, EPISODE_COLUMN, FPS, CUT_AT, AXES, HEADER, ALLOW_INCOMPLETE, REVISION, SUBFOLDER),
}
"""The keywords of `load_text` and of `load_actions`."""

# Training on text

SPLIT = Option(
    "split",
    syntax.SPLIT,
    "How text is cut into words before merging, named after a model that does so. No token spans a cut.",
    "gpt2",
    choices=("gpt2", "gpt2-digits", "cl100k", "o200k", "llama3", "qwen", "tekken", "ascii", "none"),
    label="Split",
)
NORMALIZER = Option(
    "normalizer",
    syntax.NORMALIZER,
    "How text is rewritten before it is cut.",
    "none",
    choices=("nfc", "nfd", "nfkc", "nfkd", "lowercase", "strip_accents", "strip", "none"),
)
SPECIAL_TOKENS = Option(
    "special_tokens",
    syntax.TOKENS,
    "Texts that each get an id of their own, and are never split or merged.",
    label="Special tokens",
)
SPECIAL_TOKEN_IDS = Option("special_token_ids", syntax.TOKEN_IDS, "Special tokens at the ids that you state.")
TIES = Option(
    "ties", CHOICE, "Which of equal counts wins.", "lowest-ids", choices=("lowest-ids", "huggingface", "greatest-bytes")
)
MIN_FREQUENCY = Option("min_frequency", INTEGER, "Stop below this count.")
MAX_TOKEN_BYTES = Option("max_token_bytes", INTEGER, "Pass over longer tokens.")
BASE = Option("base", PATH, "Extend this tokenizer, keeping its ids.")
WEIGHTS = Option("weights", syntax.BY_GROUP, "How many times each named group counts.", "1 each")
TEMPERATURE = Option("temperature", NUMBER, "A group's share is its size to this power.", "1")
BALANCE = Option(
    "balance",
    syntax.RATIOS_OR_PATH,
    "Serve the worst-off language at each step. Give the path of a parallel corpus, "
    f"{syntax.ITSELF} if the corpus is one, or ratios by group such as en=1,hi=2.5.",
    "off",
    label="Balance",
)
SUPERWORDS_FROM = Option(
    "superwords_from", INTEGER, "From this vocabulary size on, tokens may span words.", "never", label="Superwords from"
)
SUPERWORDS_SAMPLE = Option(
    "superwords_sample", INTEGER, "Learn superwords from about this many bytes of the corpus.", "all"
)
WORD_LEVEL = Option("word_level", FLAG, "Learn from words, or else whole documents.", "yes", label="Learn from words")

OVER_GROUPS = (WEIGHTS, TEMPERATURE, BALANCE)
"""The settings that tell a corpus's groups apart."""

COUNTING = (SPLIT, NORMALIZER, SPECIAL_TOKENS)
"""The settings that `count_pieces` takes too."""

# Training on actions

MAX_ERROR = Option(
    "max_error",
    syntax.PER_DIMENSION,
    "How far a decoded value may be off, in the data's own units: one bound for all dimensions, or one for each.",
    "0.5% of each range",
    label="Error bound",
)
ORDER = Option(
    "order", syntax.PER_DIMENSION, "0, 1 or 2: one for all dimensions, or one for each.", "chosen per dimension"
)
HORIZON = Option(
    "horizon",
    INTEGER,
    "The steps that your policy predicts at once.",
    "whole episodes; a second for tube and fast",
    label="Chunk (steps)",
)
NEEDS_START = Option(
    "needs_start", FLAG, "Whether a chunk's tokens count from the action before it, or else stand alone.", "yes"
)
ANGLES = Option("angles", syntax.DIMENSIONS, "Dimensions that wrap around, in radians, as in 3,4,5 or 3-5 or by name.")
ROTATIONS = Option(
    "rotations", syntax.ROTATIONS, "As in 3-6=quat_xyzw, or quat_wxyz or rotvec, with ; between several."
)
DELTAS = Option("deltas", syntax.DIMENSIONS, "Dimensions that the robot adds up, as in 0,1,2.")
BINARY = Option("binary", syntax.THRESHOLDS, "Dimensions with two states, and their thresholds, as in 6=0.5.")
LOOKAHEAD = Option("lookahead", INTEGER, "The most steps that a token spans.", "8")
SPATIAL_VOCAB_SIZE = Option("spatial_vocab_size", INTEGER, "Where the spatial phase ends.", "halfway")
SCALE = Option(
    "scale", NUMBER, "The factor before rounding. A larger one gives less error and more tokens.", "10", label="Scale"
)

KINDS = (ANGLES, ROTATIONS, DELTAS, BINARY)
"""The settings that say what the dimensions of an action mean."""

QUANTIZING = (MAX_ERROR, ORDER, HORIZON, NEEDS_START, *KINDS)
"""The settings that `Quantizer.fit` and `analysis.rate_distortion` take too."""

# Where a run's data comes from and its results go. These are no keywords of one call; `parameters.py` acts on them.

CORPUS = Option("corpus", PATHS, "Files, folders or globs.")
OUT = Option("out", PATH, "The folder to write to.")
OLD_CORPUS = Option(
    "old_corpus",
    PATHS,
    "Text that the base was made for, read as the corpus is, to tell how much of it the extension re-tokenizes.",
    "a sample of English prose",
)
COMPARE = Option("compare", PATHS, "Compare with this tokenizer: a folder, a file or a hub name.")
RESAMPLE = Option("resample", NUMBER, "Bring the recordings to this rate first.", "as recorded")
ROBOT_SETTING = Option("robot_setting", syntax.TEXTS, "A value for one of several robots, as in arm.max-error=0.5.")

OF_A_RUN = (CORPUS, OUT, OLD_CORPUS, COMPARE, RESAMPLE, ROBOT_SETTING)

# Opening, using and editing a tokenizer

OPENING = (
    Option("revision", TEXT, "A branch, tag or commit on the hub.", "main"),
    Option("subfolder", TEXT, "Where the tokenizer lies within the folder or the repository."),
    replace(SPLIT, help="For a file that states no split.", default="its own"),
    replace(SPECIAL_TOKENS, help="All of them, for a file that marks none.", default="its own"),
)
"""The keywords of `load_tokenizer`."""

SAMPLING = (
    Option("dropout", NUMBER, "The chance that a possible merge is skipped, from 0 to 1.", "0"),
    Option("seed", INTEGER, "The same seed gives the same tokens under dropout.", "random"),
)
"""The keywords of `encode` that make it a draw."""

_JOBS = {
    "bos": "begins a text",
    "eos": "ends a text",
    "pad": "pads a batch",
    "unk": "stands for the unknown",
    "sep": "separates two texts",
    "cls": "stands for the whole text",
    "mask": "hides a token",
}
ROLES = tuple(Option(role, TEXT, f"The special token that {job}.", label=role.upper()) for role, job in _JOBS.items())
CONFIG = (
    *ROLES,
    Option("add_bos", FLAG, "Whether the template puts BOS first.", "unchanged", label="Add BOS"),
    Option("add_eos", FLAG, "Whether the template puts EOS last.", "unchanged", label="Add EOS"),
    Option("max_length", INTEGER, "The model's longest input, in tokens.", label="Longest input"),
    Option("chat_template", syntax.TEMPLATE, "Jinja source, for transformers.", label="Chat template"),
)
"""The keywords of `with_config`. Each but the flags may be None."""
