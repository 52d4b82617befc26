"""Keywords of the library's calls, declared once for the command line, the panel and the reports.

An option takes effect once it is in `READING`, `OPENING` or `CONFIG`, or in a scheme's row.
"""

from dataclasses import dataclass, replace
from typing import Literal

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


COLUMN = Option(
    name="column",
    kind="texts",
    label="Column",
    help="The column to read. For actions, repeat it or give a pattern.",
    bare_if_one=True,
)
ENCODING = Option(
    name="encoding",
    kind="text",
    label="Encoding",
    help="Of text files.",
    default="utf-8",
)
LINES = Option(
    name="lines",
    kind="flag",
    label="A document is a line",
    help="Each line is a document.",
)
GROUP_BY = Option(
    name="group_by",
    kind="text",
    label="Group by column",
    help="The column that names each row's group.",
    default="its file",
)
QUOTED = Option(
    name="quoted",
    kind="flag",
    label="Cells are quoted",
    help="Whether quotes between tabs follow the rules of CSV, or are text.",
    default="automatic",
    flag="--quoted/--no-quoted",
)
EPISODE_COLUMN = Option(
    name="episode_column",
    kind="texts",
    label="Episode column",
    help="The column of a table that numbers the episodes. Repeat it for columns that do so together.",
    bare_if_one=True,
)
CUT_AT = Option(
    name="cut_at",
    kind="choice",
    label="Episodes end at",
    help="Where episodes end: at every break, only with their files, or only as the columns of the shards say.",
    choices=("breaks", "files", "columns"),
)
AXES = Option(
    name="axes",
    kind="choice",
    label="Axes",
    help="What the axes of the actions hold.",
    choices=("steps,dimensions", "dimensions,steps", "episodes,steps,dimensions"),
)
HEADER = Option(
    name="header",
    kind="flag",
    label="Header",
    help="Whether the first row of a CSV file names its columns.",
    default="automatic",
    flag="--header/--no-header",
)
ALLOW_INCOMPLETE = Option(
    name="allow_incomplete",
    kind="flag",
    label="Allow incomplete",
    help="Read what there is of a recording that lacks episodes or steps.",
)
REVISION = Option(
    name="revision",
    kind="text",
    label="Revision",
    help="A branch, tag or commit of a dataset on the hub.",
    default="LeRobot's",
)
SUBFOLDER = Option(
    name="subfolder",
    kind="text",
    label="Subfolder",
    help="Where the recordings lie within the folder or the repository.",
)
FPS = Option(
    name="fps",
    kind="number",
    label="Steps per second",
    help="Steps per second. It replaces what the recording says.",
)

READING = {
    "text": (COLUMN, ENCODING, LINES, GROUP_BY, QUOTED),
    "actions": (COLUMN, ENCODING, EPISODE_COLUMN, FPS, CUT_AT, AXES, HEADER, ALLOW_INCOMPLETE, REVISION, SUBFOLDER),
}
"""By domain, the keywords of its reader."""

SPLIT = Option(
    name="split",
    kind="split",
    label="Split",
    help="How text is cut into pieces.",
    default="gpt2",
    choices=("gpt2", "gpt2-digits", "cl100k", "o200k", "llama3", "qwen", "tekken", "ascii", "none"),
    is_common=True,
)
NORMALIZER = Option(
    name="normalizer",
    kind="normalizer",
    label="Normalizer",
    help="How text is rewritten before it is cut.",
    default="none",
    choices=("nfc", "nfd", "nfkc", "nfkd", "lowercase", "strip_accents", "strip", "none"),
    only_suggests=True,
)
SPECIAL_TOKENS = Option(
    name="special_tokens",
    kind="tokens",
    label="Special tokens",
    help="Texts that are never split or merged.",
    flag="--special-token",
    is_common=True,
    companion=Option(
        name="special_token_ids",
        kind="token-ids",
        label="Special tokens at ids",
        help="Special tokens at the ids that you state.",
        flag="--special-token-id",
    ),
)
TIES = Option(
    name="ties",
    kind="choice",
    label="Ties",
    help="Which of equal counts wins.",
    default="lowest-ids",
    choices=("lowest-ids", "huggingface", "greatest-bytes"),
)
MIN_FREQUENCY = Option(
    name="min_frequency",
    kind="integer",
    label="Least count",
    help="Stop below this count.",
)
MAX_TOKEN_BYTES = Option(
    name="max_token_bytes",
    kind="integer",
    label="Most bytes",
    help="Pass over longer tokens.",
)
BASE = Option(
    name="base",
    kind="tokenizer",
    label="Extend",
    help="Extend this tokenizer, keeping its ids.",
)
WEIGHTS = Option(
    name="weights",
    kind="by-group",
    label="Weights",
    help="How many times each named group counts.",
    default="1 each",
)
TEMPERATURE = Option(
    name="temperature",
    kind="number",
    label="Temperature",
    help="A group's share is its size to this power.",
    default="1",
)
BALANCE = Option(
    name="balance",
    kind="balance",
    label="Balance",
    help="Serve the worst-off group at each step, by a parallel corpus or by a ratio for each group.",
    default="off",
    is_common=True,
)
SUPERWORDS_FROM = Option(
    name="superwords_from",
    kind="integer",
    label="Superwords from",
    help="From this vocabulary size on, tokens may span words.",
    default="never",
    is_common=True,
)
SUPERWORDS_SAMPLE = Option(
    name="superwords_sample",
    kind="integer",
    label="Superwords' sample (bytes)",
    help="Learn superwords from about this many bytes of the corpus.",
    default="all",
)
WORD_LEVEL = Option(
    name="word_level",
    kind="flag",
    label="Learn from words",
    help="Learn from words, or else whole documents.",
    default="yes",
    flag="--word-level/--no-word-level",
    is_common=True,
)

OVER_GROUPS = (WEIGHTS, TEMPERATURE, BALANCE)
"""The settings that tell a corpus's groups apart."""

COUNTING = (SPLIT, NORMALIZER, SPECIAL_TOKENS)
"""The settings that `count_pieces` takes too."""

OPENING = (
    Option("revision", "text", "Revision", "A branch, tag or commit on the hub.", default="main"),
    Option("subfolder", "text", "Subfolder", "Where the tokenizer lies within the folder or the repository."),
    replace(SPLIT, label="Its split", help="For a file that states no split.", default="its own", only_suggests=True),
    replace(
        SPECIAL_TOKENS, label="Its special tokens", help="All of them, for a file that marks none.", default="its own"
    ),
)
"""The keywords of `load_tokenizer`."""

SAMPLING = (
    Option("dropout", "number", "Dropout", "The chance that a possible merge is skipped, from 0 to 1.", default="0"),
    Option("seed", "integer", "Seed", "The same seed gives the same tokens under dropout.", default="random"),
)
"""The keywords of `encode` that make it a draw."""

_ROLES = {
    "bos": "begins a text",
    "eos": "ends a text",
    "pad": "pads a batch",
    "unk": "stands for the unknown",
    "sep": "separates two texts",
    "cls": "stands for the whole text",
    "mask": "hides a token",
}
ROLES = tuple(Option(role, "text", role.upper(), f"The special token that {job}.") for role, job in _ROLES.items())
CONFIG = (
    *ROLES,
    Option("add_bos", "flag", "Add BOS", "Whether the template puts BOS first.", flag="--add-bos/--no-add-bos"),
    Option("add_eos", "flag", "Add EOS", "Whether the template puts EOS last.", flag="--add-eos/--no-add-eos"),
    Option("max_length", "integer", "Longest input", "The model's longest input, in tokens."),
    Option("chat_template", "source", "Chat template", "Jinja source, for transformers."),
)
"""The keywords of `with_config`. Each but the flags may be None."""

MAX_ERROR = Option(
    name="max_error",
    kind="per-dimension",
    label="Error bound (own units)",
    help="The bound on the error.",
    default="0.5% of each range",
    is_common=True,
)
ORDER = Option(
    name="order",
    kind="per-dimension",
    label="Order (0, 1, 2)",
    help="0, 1 or 2.",
    default="chosen per dimension",
)
HORIZON = Option(
    name="horizon",
    kind="integer",
    label="Chunk (steps)",
    help="Steps per chunk.",
    default="whole episodes; a second for tube and fast",
    is_common=True,
)
NEEDS_START = Option(
    name="needs_start",
    kind="flag",
    label="Decoding is given the start",
    help="Whether a chunk's tokens count from the action before it, or else stand alone.",
    default="yes",
    flag="--needs-start/--no-needs-start",
    is_common=True,
)
ANGLES = Option(
    name="angles",
    kind="dimensions",
    label="Angles",
    help="Dimensions that wrap around, in radians, as in 3,4,5 or 3-5 or by name.",
)
ROTATIONS = Option(
    name="rotations",
    kind="rotations",
    label="Rotations",
    help="As in 3-6=quat_xyzw, or quat_wxyz or rotvec, with ; between several.",
)
DELTAS = Option(
    name="deltas",
    kind="dimensions",
    label="Deltas",
    help="Dimensions that the robot adds up, as in 0,1,2.",
)
BINARY = Option(
    name="binary",
    kind="thresholds",
    label="Binary",
    help="Dimensions with two states, and their thresholds, as in 6=0.5.",
)
LOOKAHEAD = Option(
    name="lookahead",
    kind="integer",
    label="Lookahead (steps)",
    help="The most steps that a token spans.",
    default="8",
)
SPATIAL_VOCAB_SIZE = Option(
    name="spatial_vocab_size",
    kind="integer",
    label="Spatial phase ends at",
    help="Where the spatial phase ends.",
    default="halfway",
)
SCALE = Option(
    name="scale",
    kind="number",
    label="Scale",
    help="The factor before rounding.",
    default="10",
    is_common=True,
)

KINDS = (ANGLES, ROTATIONS, DELTAS, BINARY)
"""What the dimensions of an action mean."""

QUANTIZING = (MAX_ERROR, ORDER, HORIZON, NEEDS_START, *KINDS)
"""The settings that `Quantizer.fit` and `analysis.rate_distortion` take too."""
