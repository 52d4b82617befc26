"""From a set-up to a session: open, read, split, and make the trainer. Nothing is taken from an earlier session."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from workbench import options
from workbench.actions.checks import positive
from workbench.actions.fast_plus.tokenizer import FastPlusTokenizer
from workbench.analysis.actions import fit_settings
from workbench.analysis.held_out import held_out_parts, split_by
from workbench.analysis.inputs import has_documents, has_episodes, is_actions, is_shared, is_universal
from workbench.analysis.rate_distortion import describe_baseline
from workbench.analysis.suitability import check_can_read, warn_of_misses
from workbench.core.run import HoldOut, hold_out_of
from workbench.core.tokenizer import Tokenizer
from workbench.core.trainer import Trainer
from workbench.panel.data import Corpus, Data, has_samples, overlap, robot_of
from workbench.panel.script import Script
from workbench.panel.session import Session, viewable
from workbench.panel.setup.answers import FORMATS_BY_PURPOSE, MODEL, ONLY_MEASURE, OPENED, SAVED_RUN, START, SetUp
from workbench.panel.setup.keywords import Keywords, joined
from workbench.panel.setup.source import CELL, NOTHING, name_of_given
from workbench.parameters import kinds_among, open_settings
from workbench.support.messages import InputError, Setting, collecting_warnings, parts_of, warn
from workbench.text.bpe.tokenizer import BPETokenizer
from workbench.text.corpus.loading import load_text
from workbench.training import make_trainer, resume

_HELD_OUT = Setting("held_out")
_STANDARD_SCORES = Setting("scaling", "standard")
_TO_LOOK = "To look at it, tick “Only measure it”."


def new_session(setup: SetUp) -> Session:
    script = Script()
    opened = _open(script, setup)
    if is_universal(opened) and setup.source.kind != NOTHING:
        return _session_of_fast_plus(script, opened, setup)
    if setup.for_robot:
        raise ValueError(f"{next(iter(setup.for_robot))}= is for FAST+ that has no robot yet, on a recording.")
    if opened is not None and setup.only_measures:
        data = None if setup.source.kind == NOTHING else _only_measured(_data(setup, opened)[0], opened)
        session = Session(opened, data, script.lines, setup.answers, setup.opened_name, loads_data=False)
        return with_measured(session, setup)

    data, settings = _data(setup, opened)
    script.add(*data.lines, training=data.training)
    path = settings.get(options.BALANCE.name)
    settings = open_settings(settings, setup.source.reading(), data.training)
    if has_documents(parallel := settings.get(options.BALANCE.name)) and parallel is not data.training:
        script.add(script.written("parallel", load_text, path, **setup.source.reading()), parallel=parallel)

    if setup.scheme:
        trainer = script.call("trainer", make_trainer, data.training, setup.scheme.name, **settings)
        _check_purpose(setup, trainer.tokenizer())
        session = Session(
            trainer, data, script.lines, setup.answers, settings={"scheme": setup.scheme.name, **settings}
        )
    elif setup.resumes:
        trainer = _resume(script, opened, data, settings)
        script.add("trainer.rewind(0)")
        session = Session(trainer, data, script.lines, setup.answers, setup.opened_name)
    else:
        trainer = script.call("trainer", make_trainer, data.training, base=opened, **settings)
        session = Session(trainer, data, script.lines, setup.answers, setup.opened_name, before=opened)
    return with_measured(session, setup)


def _session_of_fast_plus(script: Script, fast: FastPlusTokenizer, setup: SetUp) -> Session:
    """Give FAST+ the recording's shape, and the scaling that its authors advise unless the set-up names another."""
    data, _ = _data(setup, None)
    if not has_episodes(data.corpus):
        raise ValueError("FAST+ is measured on one robot's recording. Choose one under Data.")
    script.add(*data.lines, training=data.training)
    tokenizer = script.call("tokenizer", fast.for_robot, data.training, **{"scaling": "quantiles"} | setup.for_robot)
    if not setup.for_robot:
        warn(f"{describe_baseline(tokenizer)} For others, pass ", Setting("horizon", 50), " or ", _STANDARD_SCORES, ".")
    data = replace(data, is_trained_on=False)
    return with_measured(Session(tokenizer, data, script.lines, setup.answers, setup.opened_name), setup)


def session_of(trainer: Trainer[Tokenizer], setup: SetUp) -> Session:
    """Make the session of a cell's trainer. If it cannot show its corpus, the cell's is only measured on."""
    script = Script()
    script.blank("trainer", trainer, "Make a new one, as you made the one that you gave the panel.")
    data = None
    if setup.source.kind == CELL:
        data = replace(_data(setup, trainer.tokenizer())[0], is_trained_on=trainer.run_history.task.corpus is not None)
    return with_measured(Session(trainer, data, script.lines, setup.answers, loads_data=False), setup)


def session_beside(other: Session, path: str) -> Session:
    """Open a tokenizer to be measured on another session's data, if it reads that."""
    script = Script()
    tokenizer = script.open(path, {})
    answers = {**other.answers, START: MODEL, OPENED.key: path, ONLY_MEASURE.key: "yes"}
    data = None
    with suppress(ValueError), collecting_warnings():
        if other.data:
            corpus = _for_tokenizer(tokenizer, other.data.corpus)
            split = _own_split(corpus, tokenizer)
            training, held_out = split or (corpus, None)
            lines = (*other.data.lines[:-1], _splitting_line(corpus, training))
            data = Data(other.data.name, lines, corpus, training, held_out, is_trained_on=split is not None)
    return Session(tokenizer, data, script.lines, answers, path, loads_data=False)


def with_measured(session: Session, setup: SetUp) -> Session:
    """Return a session with the same run, and with any other corpus that the set-up measures on."""
    tokenizer = session.source.tokenizer() if isinstance(session.source, Trainer) else session.source
    if session.data is None:
        return session
    other, name = None, ""
    if setup.other:
        other, name = _prepared(Script(), setup.source.read_alike(setup.other), setup, tokenizer)[0], setup.other
        if overlap(other, session.data.corpus):
            raise ValueError(
                f"{name} has files or episodes that are trained on. Measure on others, or on a part that is held out."
            )
    elif setup.source.kind == CELL and setup.cell.measured is not None and not setup.only_measures:
        other = _for_tokenizer(tokenizer, setup.cell.measured)
        name = name_of_given(other, "the cell's other")
    overlaps = other is not None and overlap(other, session.data.training)
    data = replace(session.data, other=other, other_name=name, other_overlaps=overlaps)
    _warn_of_misses(tokenizer, data)
    return replace(session, data=data, answers=setup.answers)


def _open(script: Script, setup: SetUp) -> Tokenizer | None:
    """Open what the run starts from, and refuse it before any data is read if it cannot serve."""
    if setup.start == NOTHING:
        return None
    given = setup.cell.trainer.tokenizer() if setup.cell.trainer else setup.cell.tokenizer
    opened: Any = script.open(setup[OPENED], setup.opening) if setup.has_path else script.blank("tokenizer", given)
    if setup.only_measures:
        return opened
    if setup.resumes and opened.run is None:
        raise ValueError(f"{setup.opened_name} holds no run that could go on. {_to_extend(opened)}{_TO_LOOK}")
    to_resume = f"To go on with its run, start from “{SAVED_RUN}”. " if opened.run else ""
    if not setup.resumes and not isinstance(opened, BPETokenizer):
        raise ValueError(f"Only a BPE tokenizer of text can be extended. {to_resume}{_TO_LOOK}")
    if not setup.resumes and opened.run and (opened.run.bans or opened.run.groups):
        warn(f"This is a new run, without the bans or the balance of the one before. {to_resume}")
    return opened


def _only_measured(data: Data, tokenizer: Tokenizer) -> Data:
    """Return data that nothing here trains on. It counts as trained on if the tokenizer's run would resume on it."""
    return replace(data, is_trained_on=_own_split(data.corpus, tokenizer) is not None)


def _own_split(corpus: Corpus, tokenizer: Tokenizer) -> tuple[Corpus, Corpus | None] | None:
    """Return the training and held-out parts of a corpus on which the tokenizer's run would resume, if it would."""
    for hold_out in {tokenizer.run.hold_out or HoldOut(), HoldOut()} if tokenizer.run else ():
        with suppress(ValueError), collecting_warnings():
            training, held_out = split_by(corpus, hold_out)
            resume(tokenizer, training)
            return training, held_out
    return None


def _to_extend(opened: Tokenizer | None) -> str:
    return f"To extend it, start from “{MODEL}”. " if isinstance(opened, BPETokenizer) else ""


def _data(setup: SetUp, tokenizer: Tokenizer | None) -> tuple[Data, Keywords]:
    """Read the data, and split it as the set-up says or a saved run stores. Return the settings for it too."""
    script = Script([])
    corpus, settings = _prepared(script, setup.source.read(script), setup, tokenizer)
    share = setup.share()
    if share is None:
        assert tokenizer and tokenizer.run
        if tokenizer.run.hold_out is None:
            raise InputError("That run does not store its split. Put its share, or 0, in ", _HELD_OUT, ".")
        training, held_out = split_by(corpus, tokenizer.run.hold_out._replace(**setup.splitting))
    elif setup.splitting or setup.resumes:
        training, held_out = split_by(corpus, HoldOut(share, **setup.splitting))
    else:
        training, held_out = held_out_parts(corpus, share)
    if share and held_out is None:
        cause = (
            "the data is too small" if has_samples(corpus) or isinstance(corpus, Mapping) else "counts have no parts"
        )
        warn(f"Nothing is held out, since {cause}. The views measure on what is trained on.")

    script.add(_splitting_line(corpus, training))
    return Data(setup.source.name, script.lines, corpus, training, held_out), settings


def _splitting_line(corpus: Corpus, training: Corpus) -> str:
    hold_out = hold_out_of(training)
    if training is corpus:
        return "training = corpus"
    if isinstance(corpus, Mapping):
        return f"training = {{robot: own.{hold_out}[0] if len(own) > 1 else own for robot, own in corpus.items()}}"
    return f"training, held_out = corpus.{hold_out}"


def _prepared(script: Script, corpus: Corpus, setup: SetUp, tokenizer: Tokenizer | None) -> tuple[Corpus, Keywords]:
    """Return a corpus with the chosen dimensions at the chosen rate, and the settings with their kinds and bounds.

    A tokenizer that is there already must read the corpus, and the kinds are then its own.
    """
    settings = setup.settings()
    if has_episodes(corpus):
        dimensions = setup.source.dimensions
        if (used := dimensions.used(corpus.names)) != corpus.names:
            corpus = script.call("corpus", corpus.with_dimensions, used)
        if tokenizer is None and setup.has_kinds:
            settings = joined(dimensions.kinds(corpus), settings) | dimensions.numbers(corpus, settings)
        if setup.fps is not None and setup.fps != corpus.fps:
            stated = fit_settings(tokenizer.quantizer) if tokenizer and is_actions(tokenizer) else settings
            fps = positive(Setting(options.RESAMPLE.name), setup.fps)
            corpus = script.call("corpus", corpus.resampled, fps, **kinds_among(stated))
    elif setup.fps is not None:
        raise ValueError("Several robots are resampled in the cell, each with its own kinds: episodes.resampled(fps).")
    return corpus if tokenizer is None else _for_tokenizer(tokenizer, corpus), settings


def _for_tokenizer(tokenizer: Tokenizer, corpus: Corpus) -> Corpus:
    """Return a corpus that the tokenizer reads, or raise. A shared vocabulary gets one recording by its robot."""
    if is_shared(tokenizer) and has_episodes(corpus):
        robot = robot_of(tokenizer, corpus.names)
        if robot is None:
            raise ValueError(f"It is not clear which of the robots {', '.join(tokenizer.robots)} that recording is of.")
        corpus = {robot: corpus}
    check_can_read(tokenizer if is_shared(tokenizer) else viewable(tokenizer), corpus)
    return corpus


def _resume(script: Script, opened: Tokenizer | None, data: Data, settings: Keywords) -> Trainer[Any]:
    try:
        return script.call("trainer", resume, opened, data.training, **settings)
    except ValueError as error:
        problem = f"The run cannot go on with {data.training_name}. It holds no path, so choose its files under Data. "
        remedy = "If they are the training part already, put 0 in ", _HELD_OUT, f". {_to_extend(opened)}"
        raise InputError(problem, *remedy, "\nIn detail: ", *parts_of(error)) from None


def _check_purpose(setup: SetUp, tokenizer: Any) -> None:
    """Refuse now what would not serve its purpose later."""
    own = tokenizer.for_robot(tokenizer.robots[0]) if is_shared(tokenizer) else tokenizer
    if setup.purpose == "policy" and own.quantizer.horizon is None:
        raise InputError("A policy predicts so many steps at once. Put that number in ", Setting("horizon"), ".")
    if format := FORMATS_BY_PURPOSE.get(setup.purpose):
        try:
            own.check_format(format)
        except ValueError as error:
            raise InputError("That would not serve what it is for: ", *parts_of(error)) from None


def _warn_of_misses(tokenizer: Tokenizer, data: Data) -> None:
    """Warn, for each robot, if the error bound does not hold on what the views show."""
    is_own = data.is_trained_on and data.other is None
    remedy = ("To fit it to every episode, put 0 in ", _HELD_OUT, ".") if is_own else ()
    for robot in tokenizer.robots if is_shared(tokenizer) else [""]:
        own = viewable(tokenizer, robot)
        if is_actions(own) and (seen := data.as_seen_by(robot, own.quantizer.names)):
            warn_of_misses(own, seen.whole, *remedy, whose=f"the robot {robot!r}" if robot else seen.whole_name)
