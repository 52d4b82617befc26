"""The table of schemes. The command line, the panel, the reports, loading and resuming all derive from it."""

from workbench import options
from workbench.actions.formats import ACTIONCODEC2, PROCESSOR
from workbench.core.records import Scheme
from workbench.support.checks import one_of
from workbench.text.formats import BPE_FORMATS, VOCAB_JSON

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
        domain="text",
        module="workbench.text.bpe.scheme",
        options=_TEXT_BPE,
        formats=BPE_FORMATS,
        takes_counts=True,
    ),
    Scheme(
        name="char",
        title="character-level BPE",
        domain="text",
        module="workbench.text.bpe.scheme",
        options=_TEXT_BPE,
        formats=BPE_FORMATS,
        takes_counts=True,
    ),
    Scheme(
        name="longest_match",
        title="longest match",
        domain="text",
        module="workbench.text.longest_match.scheme",
        options=(options.WORD_LEVEL,),
        formats=(VOCAB_JSON,),
    ),
    Scheme(
        name="set_bpe",
        title="Set-BPE",
        domain="actions",
        module="workbench.actions.schemes.set_bpe",
        options=(*options.QUANTIZING, options.LOOKAHEAD, options.SPATIAL_VOCAB_SIZE),
        formats=(ACTIONCODEC2, PROCESSOR),
        plans_phases=True,
        has_offsets=True,
    ),
    Scheme(
        name="bpe",
        title="flat BPE",
        domain="actions",
        module="workbench.actions.schemes.flat",
        options=(*options.QUANTIZING, options.LOOKAHEAD),
        formats=(ACTIONCODEC2, PROCESSOR),
    ),
    Scheme(
        name="fast",
        title="FAST",
        domain="actions",
        module="workbench.actions.schemes.fast",
        options=(options.SCALE, options.ORDER, options.HORIZON),
        formats=(PROCESSOR,),
    ),
    Scheme(
        name="tube",
        title="tube",
        domain="actions",
        module="workbench.actions.schemes.tube",
        options=(options.MAX_ERROR, options.HORIZON, options.NEEDS_START, *options.KINDS),
        formats=(PROCESSOR,),
    ),
)
SCHEMES = {scheme.name: scheme for scheme in _ROWS}


def scheme_named(name: object) -> Scheme:
    return SCHEMES[one_of("scheme", name, SCHEMES)]


def schemes_for(domain: str) -> list[Scheme]:
    """The first is the domain's default."""
    return [scheme for scheme in SCHEMES.values() if scheme.domain == domain]
