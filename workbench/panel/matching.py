"""Bringing a tokenizer together with what is loaded, be that one corpus or several robots' recordings."""

from collections.abc import Mapping
from contextlib import suppress

from workbench.actions.episodes import Episodes
from workbench.actions.sharing import SharedTokenizer
from workbench.analysis.inputs import has_episodes, is_shared, is_text
from workbench.core.run import HoldOut
from workbench.core.tokenizer import Tokenizer
from workbench.core.trainer import Trainer
from workbench.panel.data import Data, Loaded, each_of, held_out_share, robot_of, training_of
from workbench.panel.session import Session, viewable
from workbench.runs.fitting import check_can_read, warn_of_misses
from workbench.runs.origins import Kept, Resumed
from workbench.support.checks import one_of
from workbench.support.messages import parts_of, warn
from workbench.training import resume


def by_robot_of(shared: SharedTokenizer, corpus: object) -> dict[str, Episodes]:
    """Return recordings by robot. A single recording is given to the robot that it suits."""
    if isinstance(corpus, dict):
        return {one_of("the robot", robot, shared.robots): episodes for robot, episodes in corpus.items()}
    robot = robot_of(shared, corpus) if has_episodes(corpus) else None
    if robot is None or not has_episodes(corpus):
        raise ValueError(f"It is not clear which of the robots {', '.join(shared.robots)} that corpus is of.")
    return {robot: corpus}


def data_for(tokenizer: Tokenizer, session: Session) -> Loaded | None:
    """Return what is loaded, as far as the tokenizer can read it, or else a sample if it reads text."""
    if is_shared(tokenizer):
        return _robots_for(tokenizer, each_of(session.loaded or {})) or None
    if session.data is not None and _can_read(viewable(tokenizer), session.data, "The loaded corpus"):
        return session.data
    return Data.default(0.1) if is_text(tokenizer) else None


def resume_on(
    tokenizer: Tokenizer, loaded: Loaded, stated_share: float = 0, balance: object = None
) -> tuple[Loaded, Trainer[Tokenizer]] | None:
    """Resume a run that was trained on what is loaded. Return that, split as the run split it, and the trainer.

    A run stores its split. For an older one the user states the share, which its release held out in one of two ways.
    What is loaded may also be the training part itself.
    """
    if tokenizer.run is None:
        return None
    stored = tokenizer.run.hold_out
    splits = [stored] if stored is not None else [HoldOut(stated_share), HoldOut(stated_share, by_group=False)]
    for hold_out in dict.fromkeys([*splits, HoldOut()]):
        with suppress(ValueError):
            parts = {robot: data.split_as(hold_out) for robot, data in each_of(loaded).items()}
            split: Loaded = parts[""] if isinstance(loaded, Data) else parts
            return split, resume(tokenizer, training_of(split), balance=balance)
    return None


def open_kept(session: Session, name: str) -> None:
    """Open a kept tokenizer, as a run that can go on if its corpus is loaded."""
    tokenizer = session.kept_whole[name]
    loaded = data_for(tokenizer, session)
    if loaded and (found := resume_on(tokenizer, loaded, held_out_share(loaded))):
        session.start(*found, Resumed(Kept(name)))
    else:
        session.open(loaded, tokenizer, Kept(name))


def warn_of_all_misses(tokenizer: Tokenizer, loaded: Loaded, remedy: str) -> None:
    for robot, data in each_of(loaded).items():
        warn_of_misses(
            viewable(tokenizer, robot), data.whole, remedy, f"the robot {robot!r}" if robot else "this corpus"
        )


def _robots_for(shared: SharedTokenizer, loaded: Mapping[str, Data]) -> dict[str, Data]:
    found: dict[str, Data] = {}
    for name, data in loaded.items():
        if not has_episodes(data.corpus):
            continue
        robot = name if name in shared.robots else robot_of(shared, data.corpus)
        what = f"The recording of {name!r}" if name else "The loaded recording"
        if robot is None or (robot != name and robot in {*loaded, *found}):
            warn(f"{what} is put aside, as it is not clearly of one of the robots {', '.join(shared.robots)}.")
        elif _can_read(viewable(shared, robot), data, what):
            found[robot] = data
    return found


def _can_read(tokenizer: Tokenizer, data: Data, what: str) -> bool:
    """Tell whether the tokenizer reads the data, and warn if that is of the right kind and yet of no use."""
    try:
        for corpus in (data.corpus, data.whole):
            check_can_read(tokenizer, corpus)
    except ValueError as error:
        if is_text(tokenizer) != has_episodes(data.corpus):
            warn(f"{what} is put aside. ", *parts_of(error))
        return False
    return True
