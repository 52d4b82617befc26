"""The way from a run's parameters, as they were typed, to its data and its trainer's keywords.

`train`, the reports and the panel all come this way. `parse_parameters` only reads the text; the other functions take
its result as `values`, and open the files that it names.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Executor
from contextlib import contextmanager
from dataclasses import replace
from functools import partial, reduce
from operator import add
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import workbench
from workbench import options
from workbench.files.finding import find_files, kind_of
from workbench.options import BALANCE, BASE, QUANTIZING, READING, Option, parse_keywords, with_stated_ids
from workbench.options.syntax import ITSELF, NONE, as_typed, parse_word
from workbench.schemes import SCHEMES, Scheme, schemes_for
from workbench.support.checks import one_of
from workbench.support.extras import import_extra
from workbench.support.messages import NO_VALUE, InputError, Setting, naming_robot

if TYPE_CHECKING:
    from workbench import PieceCounts, TextCorpus

Stage = Literal["reading", "counting", "quantizing", "training"]
Values = Mapping[str, Any]
ByRobot = dict[str, dict[str, Any]]

_ROBOT_OPTIONS = {option.name: option for option in (*READING["actions"], *QUANTIZING)}
"""The options that one of several robots may have a value of its own for."""


# Reading what was typed


def scheme_options(*schemes: Scheme) -> dict[str, Option]:
    """Return by name the options of these schemes and of their readers. The default is every scheme."""
    schemes = schemes or tuple(SCHEMES.values())
    reading = [option for scheme in schemes for option in READING[scheme.domain]]
    training = [option for scheme in schemes for option in scheme.options]
    return {option.name: option for option in with_stated_ids(reading + training)}


def stage_options(stage: Stage) -> dict[str, Option]:
    """Return by name the options that one stage of a run takes, under any scheme."""
    stages: dict[str, Sequence[Option]] = {
        "reading": (*READING["text"], *READING["actions"]),
        "counting": options.COUNTING,
        "quantizing": QUANTIZING,
        "training": [option for scheme in SCHEMES.values() for option in scheme.options],
    }
    return {option.name: option for option in with_stated_ids(stages[one_of("stage", stage, stages)])}


def of_stage(stage: Stage, values: Values) -> dict[str, Any]:
    """Return those of the values that one stage of a run takes."""
    return {name: values[name] for name in stage_options(stage) if name in values}


def parameter_options() -> dict[str, Option]:
    """Return by name the option of every parameter whose text has a syntax."""
    return scheme_options() | {option.name: option for option in options.OF_A_RUN}


def parse_parameters(typed: Values) -> dict[str, Any]:
    """Return the values of the parameters that are set. One that no option describes is taken as it is."""
    known = parameter_options()
    values = {name: value for name, value in typed.items() if name not in known and value is not None}
    if "sweep" in values:
        values["sweep"] = _parse_sweep(values["sweep"], known)
    return values | parse_keywords([known[name] for name in typed if name in known], typed)


def _parse_sweep(sweep: Any, known: Mapping[str, Option]) -> dict[str, list[object]]:
    """Read a grid from an entry such as `split=gpt2,o200k`, from a list of those, or from a mapping."""
    if isinstance(sweep, Mapping):
        grid = {name: _parse_listed(name, values, known.get(name)) for name, values in sweep.items()}
    else:
        grid = {}
        entries = [sweep] if isinstance(sweep, str) else sweep
        for entry in entries:
            spelling, equals, words = entry.partition("=")
            if not equals:
                raise ValueError(f"a sweep is written like split=gpt2,o200k, not {' '.join(entries)}")
            name = spelling.replace("-", "_")
            grid.setdefault(name, []).extend(_parse_swept(word, known.get(name)) for word in words.split(","))
    if "dropout" in grid:
        grid["dropout"] = [chance or 0 for chance in grid["dropout"]]  # No dropout is a chance of 0.
    return grid


def _parse_listed(name: str, values: object, option: Option | None) -> list[object]:
    if isinstance(values, str) or not isinstance(values, Iterable):
        raise InputError("in a sweep, ", Setting(name), f" must be a list of values, not {values!r:.60}")
    return [option.parse(value) if option and value is not None else value for value in values]


def _parse_swept(word: str, option: Option | None) -> object:
    """Read one word of a sweep. `none` leaves the setting out, unless that is a name or a path."""
    if word.lower() == NONE and not (option and option.syntax.is_verbatim):
        return None
    return option.parse(word) if option else parse_word(word)


# The data


def check_data(scheme: Scheme, values: Values) -> None:
    """Refuse, before anything is read, data or a way of reading it that does not suit the scheme."""
    from workbench.actions.recordings.lerobot import INFO_FILE

    if "robot_setting" in values and not values.get("robots"):
        raise InputError(Setting("robot_setting"), " is for one of several robots, so it needs ", Setting("robots"))
    for name, option in stage_options("reading").items():
        if name in values and option not in READING[scheme.domain]:
            raise InputError(Setting(name), f" does not apply to the scheme {scheme.name}")
    if scheme.domain == "actions":
        return
    remedy = "for ", Setting("scheme"), f", choose one of {', '.join(each.name for each in schemes_for('actions'))}"
    if values.get("robots") or "resample" in values:
        raise InputError(Setting("robots"), " and ", Setting("resample"), " are for recordings; ", *remedy)
    for source in values.get("corpus", ()):
        if Path(source, INFO_FILE).is_file():  # A text scheme would only complain of its columns.
            raise InputError(f"{source} is a robot recording; ", *remedy)


def load_data(scheme: Scheme, values: Values) -> Any:
    """Load the `corpus` or the `sample`, at the rate `resample`. With `robots`, return the episodes by robot."""
    check_data(scheme, values)
    if "corpus" in values and "sample" in values:
        raise ValueError("both a corpus and a sample are named; give one of them")
    if not values.get("robots"):
        return _at_rate(_read(scheme.domain, values), values)
    recordings = {}
    for robot, own in _own_values(values).items():
        with naming_robot(robot, partial(_as_robot_setting, robot)):
            episodes = _read("actions", {**values, **own})
            if robot == "gantry" and "corpus" not in values:  # The sample's gantry is its arm's x, y and z.
                episodes = workbench.Episodes([each[:, :3] for each in episodes], episodes.fps, episodes.names[:3])
            recordings[robot] = _at_rate(episodes, {**values, **own})
    return recordings


def load_counts(values: Values) -> "PieceCounts | None":
    """Return the sum of the saved piece counts that the `corpus` names, or None if it names anything else."""
    if not all(kind_of(Path(source)) == ".npz" for source in values["corpus"]):
        return None
    if (reading := of_stage("reading", values)) and not values.keys() & {"old_corpus", BALANCE.name}:
        raise InputError("saved counts hold no text to read; leave out ", Setting(next(iter(reading))))
    paths, _ = find_files(values["corpus"], lambda path: True)
    return reduce(add, map(workbench.PieceCounts.load, paths))


def _read(domain: str, values: Values) -> Any:
    """Read one corpus: the files that are named, or else a sample."""
    reading = of_stage("reading", values)
    if "corpus" in values:
        load = workbench.load_text if domain == "text" else workbench.load_actions
        sources = values["corpus"]
        return load(sources[0] if len(sources) == 1 else sources, **reading)
    name = values.get("sample", "prose" if domain == "text" else "actions")
    sample = workbench.load_sample(name)
    if sample.domain != domain:
        raise ValueError(f"the sample {name} holds {sample.domain}, but the scheme is for {domain}")
    if reading:
        unwanted = Setting(next(iter(reading)))
        raise InputError("a sample is not read from your files; leave out ", unwanted, ", or give a corpus")
    return sample


def _at_rate(data: Any, values: Values) -> Any:
    """Bring episodes to the rate `resample`, if there is one. Text has none."""
    if "resample" not in values:
        return data
    from workbench.actions.checks import positive

    return data.resampled(positive(Setting("resample"), values["resample"]), **kinds_among(values))


def kinds_among(settings: Values) -> dict[str, Any]:
    """Return the kinds of dimension among the settings, and with a binary one the bound, which limits its noise."""
    wanted = (*options.KINDS, options.MAX_ERROR) if settings.get(options.BINARY.name) else options.KINDS
    return {option.name: settings[option.name] for option in wanted if option.name in settings}


# Several robots


def _corpus_by_robot(entries: Iterable[str]) -> ByRobot:
    """Read entries such as `arm=so101/` as each robot's own `corpus`. A name that comes again adds files."""
    own: ByRobot = {}
    for entry in entries:
        robot, _, path = entry.partition("=")
        if not robot or not path:
            raise ValueError(f"{entry!r:.60} names no robot; write each like arm=so101/")
        own.setdefault(robot, {"corpus": []})["corpus"].append(path)
    return own


def _own_values(values: Values) -> ByRobot:
    """Return each robot's own values: its corpus, and entries of `robot_setting` such as `arm.max-error=0.5`."""
    typed = _corpus_by_robot(values["corpus"]) if "corpus" in values else {"arm": {}, "gantry": {}}
    by_word = {option.word: option for option in _ROBOT_OPTIONS.values()}
    for entry in values.get("robot_setting", ()):
        key, _, text = entry.partition("=")
        robot, _, name = key.rpartition(".")
        if not robot or not text:
            raise ValueError(f"{entry!r:.60} is no robot's setting; write it like arm.max-error=0.5")
        own = typed[one_of("the robot", robot, typed)]
        option = by_word[one_of("a robot's setting", name.replace("_", "-"), by_word)]
        if option.syntax.is_list:
            own.setdefault(option.name, []).append(text)
        elif option.name in own:
            raise InputError(Setting(option.name), " is given twice for one robot")
        else:
            own[option.name] = text
    return {robot: parse_parameters(own) for robot, own in typed.items()}


def _as_robot_setting(robot: str, setting: Setting) -> Setting:
    """Rewrite a message's advice for one robot alone, which a report's parameters give in `robot_setting`."""
    entries = robot_entries(replace(setting, robot=robot))
    return replace(setting, robot=robot, in_python=f"robot_setting={entries!r}") if entries else setting


def robot_entries(setting: Setting) -> list[str]:
    """Write a value for one robot as entries of `robot_setting`. Any other setting has none."""
    option = _ROBOT_OPTIONS.get(setting.name)
    if option is None or setting.robot is None or setting.value is NO_VALUE:
        return []
    value = "…" if setting.value is ... else setting.value
    texts = value if isinstance(value, list) and option.syntax.is_list else [as_typed(value)]
    return [f"{setting.robot}.{option.word}={text}" for text in texts]


def settings_by_robot(common: Values, own: ByRobot) -> dict[str, Any]:
    """Return the settings of `make_trainer` for several robots. A robot's own value comes before the common one."""
    settings = dict(common)
    for option in QUANTIZING:
        stated = {robot: values[option.name] for robot, values in own.items() if option.name in values}
        if stated:
            others = dict.fromkeys(own, common[option.name]) if option.name in common else {}
            settings[option.name] = others | stated
    return settings


# What the trainer is given


def training_settings(values: Values, training: object) -> dict[str, Any]:
    """Return the settings of `make_trainer` for the data `training`."""
    settings = open_settings(of_stage("training", values), of_stage("reading", values), training)
    return settings_by_robot(settings, _own_values(values)) if values.get("robots") else settings


def open_settings(settings: Values, reading: Values, training: object) -> dict[str, Any]:
    """Return the settings with a `base` and a `balance` opened, where they are paths. In a `sweep` they are too."""

    def opened(name: str, value: Any) -> object:
        if name == "sweep":
            return {swept: [opened(swept, each) for each in values] for swept, values in value.items()}
        if name == BASE.name and isinstance(value, str):
            return workbench.load_tokenizer(value)
        if name == BALANCE.name and isinstance(value, str):
            return _parallel_text(value, reading, training)
        return value

    return {name: opened(name, value) for name, value in settings.items()}


def _parallel_text(source: str, reading: Values, training: object) -> object:
    """Read a parallel text as the corpus was read. The corpus's own files mean its training part alone."""
    own_files = training.files if isinstance(training, workbench.TextCorpus) else None
    if source != ITSELF:
        parallel = workbench.load_text(source, **reading)
        return training if parallel.files == own_files else parallel
    if own_files is None:
        remedy = "give the parallel text's path"
        raise InputError(Setting(BALANCE.name), f" is {ITSELF!r}, so it needs the corpus as text; {remedy}")
    return training


@contextmanager
def cluster(address: str | None) -> Iterator[Executor | None]:
    """Yield the executor of the Dask cluster whose scheduler is at an address, or None if there is no address."""
    if address is None:
        yield None
        return
    distributed = import_extra("distributed", "dask")
    with distributed.Client(address, timeout=10) as client:
        yield client.get_executor()


def trains_from_counts(scheme: Scheme, values: Values) -> bool:
    """Tell whether a run can do with piece counts that were made beforehand, in place of its text."""
    return scheme.takes_counts and BASE.name not in values and options.SUPERWORDS_FROM.name not in values


def count(corpus: "TextCorpus", values: Values, executor: Executor | None) -> "PieceCounts | dict[str, PieceCounts]":
    """Count a corpus's pieces for a trainer, and by group if its settings tell the groups apart."""
    counting = {"executor": executor, **of_stage("counting", values)}
    if any(option.name in values for option in options.OVER_GROUPS):
        return {name: workbench.count_pieces(part, **counting) for name, part in corpus.groups.items()}
    return workbench.count_pieces(corpus, **counting)
