"""From a plan to a session: open, read, split, and make the trainer. Nothing is taken from an earlier session."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from workbench import options
from workbench.actions.checks import positive
from workbench.actions.recordings.loading import load_actions
from workbench.analysis.actions import fit_settings
from workbench.analysis.fitting import check_can_read, warn_of_misses
from workbench.analysis.held_out import held_out_parts, split_by
from workbench.analysis.inputs import has_documents, has_episodes, is_actions, is_shared
from workbench.core.run import HoldOut, hold_out_of
from workbench.core.tokenizer import Tokenizer
from workbench.core.trainer import Trainer
from workbench.files.finding import describe_files, kind_of
from workbench.panel.data import Corpus, Data, robot_of
from workbench.panel.script import Line, Script, blank_for
from workbench.panel.session import Session, viewable
from workbench.panel.setup.answers import (
    CELL,
    FORMATS_BY_PURPOSE,
    MODEL,
    NOTHING,
    ONLY_MEASURE,
    OPENED,
    SAVED_RUN,
    SOURCE_KEY,
    START_KEY,
    Keywords,
    Plan,
    joined,
)
from workbench.panel.state import Cell
from workbench.parameters import kinds_among, open_settings
from workbench.samples import load_sample
from workbench.schemes import SCHEMES
from workbench.support.messages import InputError, Setting, collecting_warnings, parts_of, warn
from workbench.text.bpe.tokenizer import BPETokenizer
from workbench.text.corpus.loading import load_text
from workbench.text.corpus.text_corpus import TextCorpus
from workbench.text.counts.piece_counts import PieceCounts
from workbench.training import make_trainer, resume

_CANNOT_TRAIN = "To look at it, tick “Only measure it”."


def new_session(plan: Plan, cell: Cell, answers: Mapping[str, str]) -> Session:
    script = Script()
    opened = _open(script, plan, cell)
    opened_name = "the cell's tokenizer" if plan.start == CELL else plan.opened
    if opened is not None and plan.only_measures:
        data = None
        if plan.source != NOTHING:
            reading = Script([])
            corpus = _for_tokenizer(opened, _read(reading, plan, cell, opened)[0])
            data = Data.unsplit(name_of(plan, cell), reading.lines, corpus, is_trained_on=False)
        return _checked(Session(opened, data, tuple(script.lines), answers, opened_name), opened)

    reading = Script([])
    corpus, settings = _read(reading, plan, cell, opened)
    data = _split(reading.lines, plan, name_of(plan, cell), corpus, opened)
    script.add(*data.lines, training=data.training)
    settings = _with_parallel(script, plan, settings, data.training)
    if opened is None:
        trainer = script.call("trainer", make_trainer, data.training, plan.scheme, **settings)
        _check_purpose(plan, trainer)
    elif plan.start == SAVED_RUN:
        trainer = _resume(script, opened, data, settings)
    else:
        trainer = script.call("trainer", make_trainer, data.training, base=opened, **settings)
    made_with = {"scheme": plan.scheme, **settings} if opened is None else None
    base = opened if plan.start != SAVED_RUN else None
    session = Session(trainer, data, tuple(script.lines), answers, opened_name, made_with, before=base)
    return measured_as_planned(session, plan, cell)


def given_session(trainer: Trainer[Tokenizer], plan: Plan, cell: Cell, answers: Mapping[str, str]) -> Session:
    """Make the session of a trainer from a cell, whose corpus that is."""
    script = Script()
    corpus = cell.measured if cell.corpus is None else cell.corpus
    data = None
    if corpus is not None:
        data = Data.unsplit(_name_of_given(corpus), [blank_for("corpus")], corpus, is_trained_on=corpus is cell.corpus)
    script.blank("trainer", trainer)
    return measured_as_planned(Session(trainer, data, tuple(script.lines), answers), plan, cell)


def only_measured(tokenizer: Tokenizer, script: Script, path: str, beside: Session) -> Session:
    """Make the session of a tokenizer that was opened beside another, on that one's data if it reads it."""
    answers = {**beside.answers, START_KEY: MODEL, OPENED.key: path, ONLY_MEASURE.key: "yes"}
    data = None
    with suppress(ValueError), collecting_warnings():
        if beside.data:
            corpus = _for_tokenizer(tokenizer, beside.data.corpus)
            data = Data.unsplit(beside.data.name, beside.data.lines[:-1], corpus, is_trained_on=False)
    return Session(tokenizer, data, tuple(script.lines), answers if data else answers | {SOURCE_KEY: NOTHING}, path)


def measured_as_planned(session: Session, plan: Plan, cell: Cell) -> Session:
    """Return the session with what the plan measures on. Its run stays."""
    source = session.source
    tokenizer = source.tokenizer() if isinstance(source, Trainer) else source
    other, name = None, ""
    if plan.other:
        other, _ = _read(Script(), plan._replace(source="Path", location=plan.other), cell, tokenizer)
        name = plan.other
    elif plan.source == CELL and cell.measured is not None:
        other, name = cell.measured, _name_of_given(cell.measured)
    if session.data is None or other is session.data.corpus:
        return session
    data = replace(session.data, other=None if other is None else _for_tokenizer(tokenizer, other), other_name=name)
    if has_documents(other) and other.files and has_documents(data.corpus) and {*other.files} & {*data.corpus.files}:
        raise ValueError(f"{name} has files that are trained on. Measure on others, or on the part that is held out.")
    return _checked(replace(session, data=data), tokenizer)


def name_of(plan: Plan, cell: Cell) -> str:
    """Name the data, for the header."""
    if plan.source == CELL:
        return _name_of_given(cell.corpus)
    names = {"Sample": f"the sample “{plan.location}”", "Paste": "the pasted text", NOTHING: "nothing"}
    return names.get(plan.source) or (Path(plan.location).name if plan.source == "Upload" else plan.location)


def _name_of_given(corpus: Corpus) -> str:
    if has_documents(corpus):
        return describe_files(corpus.files) if corpus.files else f"the cell's {corpus.size:,} characters"
    if isinstance(corpus, PieceCounts):
        return "the cell's counts"
    n_items, item = len(corpus), "episode" if has_episodes(corpus) else "robot"
    return f"the cell's {n_items:,} {item}s" if n_items > 1 else f"the cell's {item}"


def _open(script: Script, plan: Plan, cell: Cell) -> Tokenizer | None:
    """Open what the run starts from, and refuse it before any data is read if it cannot serve."""
    if plan.start == NOTHING:
        return None
    opened = script.blank("tokenizer", cell.tokenizer) if plan.start == CELL else script.open(plan.opened, plan.opening)
    assert opened is not None
    if plan.only_measures:
        return opened
    if plan.start == SAVED_RUN and opened.run is None:
        extending = f"To extend it, start from “{MODEL}”. " if isinstance(opened, BPETokenizer) else ""
        raise ValueError(f"{plan.opened} holds no run that could go on. {extending}{_CANNOT_TRAIN}")
    if plan.start != SAVED_RUN and not isinstance(opened, BPETokenizer):
        resuming = f"To go on with its run, start from “{SAVED_RUN}”. " if opened.run else ""
        raise ValueError(f"Only a BPE tokenizer of text can be extended. {resuming}{_CANNOT_TRAIN}")
    if plan.start != SAVED_RUN and opened.run and (opened.run.bans or opened.run.groups):
        warn(f"This is a new run, without the bans or the balance of its own. To keep those, start from “{SAVED_RUN}”.")
    return opened


def read_as_it_is(script: Script, source: str, location: str, domain: str, reading: Keywords, cell: Cell) -> Corpus:
    """Read the data, before any dimension is left out."""
    if source == CELL:
        return script.blank("corpus", cell.corpus)
    if source == "Sample":
        return script.call("corpus", load_sample, location)
    if source == "Paste":
        return script.call("corpus", TextCorpus, [location])
    if domain == "actions":
        return script.call("corpus", load_actions, location, **reading)
    if kind_of(Path(location)) == ".npz":
        return script.call("corpus", PieceCounts.load, location)
    return script.call("corpus", load_text, location, **reading)


def _read(script: Script, plan: Plan, cell: Cell, tokenizer: Tokenizer | None) -> tuple[Corpus, Keywords]:
    """Return the data as it is trained on, and the settings with those of its dimensions.

    Given a tokenizer, the kinds are its own.
    """
    corpus = read_as_it_is(script, plan.source, plan.location, plan.domain, plan.reading, cell)
    settings = plan.settings
    if not has_episodes(corpus):
        if plan.fps is not None:
            raise ValueError(
                "Several robots are resampled in the cell, each with its own kinds: episodes.resampled(fps)."
            )
        return corpus, settings
    if (used := plan.dimensions.used(corpus.names)) != corpus.names:
        corpus = script.call("corpus", corpus.with_dimensions, used)
    if tokenizer is None and plan.scheme and options.ANGLES in SCHEMES[plan.scheme].options:
        in_table = plan.dimensions.keywords(corpus, settings.get(options.MAX_ERROR.name))
        bounds = {name: in_table.pop(name) for name in [options.MAX_ERROR.name] if name in in_table}
        settings = joined(in_table, settings) | bounds
    if plan.fps is not None and plan.fps != corpus.fps:
        is_fitted = tokenizer is not None and is_actions(tokenizer)
        stated = fit_settings(tokenizer.quantizer) if tokenizer and is_fitted else settings  # type: ignore[attr-defined]
        fps = positive(Setting(options.RESAMPLE.name), plan.fps)
        corpus = script.call("corpus", corpus.resampled, fps, **kinds_among(stated))
    return corpus, settings


def _split(reading: list[Line], plan: Plan, name: str, corpus: Corpus, opened: Tokenizer | None) -> Data:
    """Split the data as the set-up says, or as a saved run stores."""
    if plan.share is None:
        assert opened and opened.run
        if opened.run.hold_out is None:
            raise InputError("That run does not store its split. Put its share, or 0, in ", Setting("held_out"), ".")
        training, held_out = split_by(corpus, opened.run.hold_out._replace(**plan.splitting))
    elif plan.splitting or plan.start == SAVED_RUN:
        training, held_out = split_by(corpus, HoldOut(plan.share, **plan.splitting))
    else:
        training, held_out = held_out_parts(corpus, plan.share)
    hold_out = HoldOut() if training is corpus else hold_out_of(training)
    if plan.share and held_out is None:
        cause = "counts have no parts" if isinstance(corpus, PieceCounts) else "the data is too small"
        warn(f"Nothing is held out, since {cause}. The views measure on what is trained on.")
    if not hold_out.share:
        line = "training = corpus"
    elif isinstance(corpus, Mapping):
        line = f"training = {{robot: own.{hold_out}[0] if len(own) > 1 else own for robot, own in corpus.items()}}"
    else:
        line = f"training, held_out = corpus.{hold_out}"
    return Data(name, (*reading, line), corpus, training, held_out, hold_out.share)


def _with_parallel(script: Script, plan: Plan, settings: Keywords, training: Corpus) -> Keywords:
    """Return the settings with the parallel corpus itself in place of its path."""
    opened = open_settings(settings, plan.reading, training)
    parallel = opened.get(options.BALANCE.name)
    if has_documents(parallel) and parallel is not training:
        script.add(
            script.written("parallel", load_text, settings[options.BALANCE.name], **plan.reading), parallel=parallel
        )
    return opened


def _resume(script: Script, opened: Tokenizer, data: Data, settings: Keywords) -> Trainer[Any]:
    try:
        return script.call("trainer", resume, opened, data.training, **settings)
    except ValueError as error:
        extending = f"; or start from “{MODEL}” to extend it" if isinstance(opened, BPETokenizer) else ""
        remedy = (
            "Choose its data, or put 0 in ",
            Setting("held_out"),
            f" if that is the training part already{extending}.",
        )
        raise InputError(
            f"The run cannot go on with {data.training_name}: ", *parts_of(error), ".\n", *remedy
        ) from None


def _check_purpose(plan: Plan, trainer: Trainer[Tokenizer]) -> None:
    """Refuse now what could not be exported for its purpose later."""
    tokenizer = trainer.tokenizer()
    if format := FORMATS_BY_PURPOSE.get(plan.purpose):
        own = tokenizer.for_robot(tokenizer.robots[0]) if is_shared(tokenizer) else tokenizer
        try:
            own.check_format(format)
        except ValueError as error:
            raise InputError("That would not serve what it is for: ", *parts_of(error)) from None


def _for_tokenizer(tokenizer: Tokenizer, corpus: Corpus) -> Corpus:
    """Return a corpus that the tokenizer reads, or raise. A shared vocabulary gets one recording by its robot."""
    if is_shared(tokenizer) and has_episodes(corpus):
        robot = robot_of(tokenizer, corpus.names)
        if robot is None:
            raise ValueError(f"It is not clear which of the robots {', '.join(tokenizer.robots)} that recording is of.")
        corpus = {robot: corpus}
    check_can_read(tokenizer if is_shared(tokenizer) else viewable(tokenizer), corpus)
    return corpus


def _checked(session: Session, tokenizer: Tokenizer) -> Session:
    """Warn, for each robot, if the error bound does not hold on what the views show."""
    for robot in tokenizer.robots if is_shared(tokenizer) else [""]:
        own = viewable(tokenizer, robot)
        data = session.data.as_seen_by(robot, own.quantizer.names) if session.data and is_actions(own) else None
        if data is not None:
            is_own = data.is_trained_on and data.other is None
            remedy = ("To fit it to every episode, put 0 in ", Setting("held_out"), ".") if is_own else ()
            warn_of_misses(own, data.whole, *remedy, whose=f"the robot {robot!r}" if robot else data.whole_name)
    return session
