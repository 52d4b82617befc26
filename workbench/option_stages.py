"""Which options go to which stage of a run, looked up in the tables of options and schemes."""

from collections.abc import Iterable
from typing import Literal, get_args

from workbench import options
from workbench.options import Option
from workbench.schemes import SCHEMES, Scheme, schemes_for
from workbench.support.checks import one_of

Stage = Literal["reading", "counting", "quantizing", "training"]


def stage_options(stage: Stage) -> dict[str, Option]:
    """By name, those that the stage takes under any scheme."""
    groups: dict[str, Iterable[tuple[Option, ...]]] = {
        "reading": options.READING.values(),
        "counting": [options.COUNTING],
        "quantizing": [options.QUANTIZING],
        "training": [scheme.options for scheme in SCHEMES.values()],
    }
    return _by_name(groups[one_of("stage", stage, get_args(Stage))])


def all_options() -> dict[str, Option]:
    return stage_options("reading") | stage_options("training")


def domain_options(domain: str) -> dict[str, Option]:
    """By name, those of the domain's reader and of any of its schemes."""
    return _by_name(_options_under(scheme) for scheme in schemes_for(domain))


def schemes_with(option: Option) -> list[Scheme]:
    """Those whose trainer or reader takes it."""
    return [scheme for scheme in SCHEMES.values() if option in _options_under(scheme)]


def with_companions(keywords: Iterable[Option]) -> tuple[Option, ...]:
    """All that is typed for these keywords."""
    return tuple(option for keyword in keywords for option in (keyword, keyword.companion) if option)


def _options_under(scheme: Scheme) -> tuple[Option, ...]:
    return with_companions(options.READING[scheme.domain] + scheme.options)


def _by_name(groups: Iterable[tuple[Option, ...]]) -> dict[str, Option]:
    return {option.name: option for group in groups for option in with_companions(group)}
