"""`SharedTokenizer`, one vocabulary for several robots."""

from collections.abc import Mapping
from typing import Any, NoReturn, Self

from workbench.actions.bounded import BoundedQuantizer
from workbench.actions.cells.serializer import Serializer, describe, with_rules
from workbench.actions.encoder import WHOSE_CHUNK, ActionEncoder
from workbench.actions.episodes import Episodes, as_episodes
from workbench.actions.tokenizer import ActionTokenizer
from workbench.core.run import Run
from workbench.core.saved_form import SavedForm
from workbench.core.tokenizer import Tokenizer
from workbench.support.checks import one_of
from workbench.support.messages import InputError, Setting, parts_of


def as_recordings(corpus: object) -> dict[str, Episodes]:
    """Return a caller's mapping of robots as each robot's `Episodes`."""
    if not isinstance(corpus, Mapping) or not corpus:
        raise ValueError(f"several robots take a mapping from their names to their episodes, not {corpus!r:.60}")
    recordings = {}
    for name, episodes in corpus.items():
        if not isinstance(name, str) or not name:
            raise ValueError(f"a robot's name must be a text, not {name!r:.60}")
        try:
            recordings[name] = as_episodes(episodes)
        except ValueError as error:
            raise InputError(f"robot {name!r}, ", *parts_of(error)) from None
    return recordings


class SharedTokenizer(Tokenizer):
    """One vocabulary, and a quantizer for each of its `robots`. `for_robot` gives the tokenizer that encodes.

    `make_trainer` trains one from a mapping of recordings. Its constructor is not public.

    >>> arm = wb.load_sample("actions")
    >>> wrist = wb.load_actions([episode[:, :2] for episode in arm], fps=arm.fps)
    >>> shared = wb.make_trainer({"arm": arm, "wrist": wrist}, "tube").train(300).tokenizer()
    >>> shared.robots
    ('arm', 'wrist')
    """

    domain = "robots"
    vocabulary: ActionEncoder

    def __init__(self, quantizers: Mapping[str, BoundedQuantizer], serializer: Serializer) -> None:
        self.robots = tuple(quantizers)
        self.serializer = serializer
        self.run = serializer.run
        self._quantizers = dict(quantizers)
        self._runless = with_rules(serializer, serializer.vocabulary.rules, None)  # One robot cannot resume the run.
        self._members = {name: ActionTokenizer(quantizer, self._runless) for name, quantizer in quantizers.items()}
        widest = max(quantizers.values(), key=lambda quantizer: len(quantizer.names))
        unnamed = ActionTokenizer(widest.replaced(names=None), self._runless)
        self.scheme = unnamed.scheme
        self.vocabulary = self.encoder = unnamed.encoder
        self.vocabulary.is_shared = True

    def for_robot(self, robot: str | Episodes, **settings: Any) -> ActionTokenizer:
        """Return an ordinary tokenizer with the shared ids. Its masks allow only what this robot can decode.

        `robot` is one of `robots`, or else the episodes of a robot that was not trained on. Those are fitted with
        `settings`, such as `max_error` or `angles`, and by default with the first robot's horizon. It needs a start
        only if the others do.

        >>> arm = wb.load_sample("actions")
        >>> shared = wb.make_trainer({"arm": arm}, "tube").train(300).tokenizer()
        >>> shared.for_robot("arm")
        <ActionTokenizer: tube, 300 tokens, 194 merges>
        >>> shared.for_robot(wb.load_actions([arm[0][:, :2]]), max_error=0.01).quantizer.max_error
        (0.01, 0.01)
        """
        if not isinstance(robot, str):
            members = list(self._quantizers.values())
            first = members[0]
            defaults = {"horizon": first.horizon, "needs_start": first.newcomer_needs_start(members)}
            newcomer = first.fit_to_share(robot, **defaults | settings)
            return ActionTokenizer(newcomer.with_atoms_of([first]), self._runless)
        if settings:
            raise ValueError(f"the settings of {robot!r} were fixed in training; pass its episodes to fit it anew")
        return self._members[one_of(Setting("robot"), robot, self.robots)]

    def token_label(self, id: int) -> str:
        """Spell a token as one robot's tokenizer does, but with the dimensions numbered.

        >>> wb.make_trainer({"arm": wb.load_actions([[[0, 0], [1, 1]]])}).tokenizer().token_label(1)
        'd0:1'
        """
        return self.vocabulary.labels([self.serializer.vocabulary.checked_id(id)])[0]

    def tokenize(self, sample: object, /) -> NoReturn:
        """Raise, since a chunk is some robot's. Take `for_robot` first.

        >>> wb.make_trainer({"arm": wb.load_sample("actions")}, "tube").tokenizer().tokenize([[0.0]])
        Traceback (most recent call last):
        ValueError: a shared vocabulary does not know whose chunk this is; take for_robot(name) first
        """
        raise ValueError(WHOSE_CHUNK)

    def export(self, directory: object, format: str) -> NoReturn:
        """Raise, since other libraries take one robot's tokenizer. Take `for_robot` first.

        >>> wb.make_trainer({"arm": wb.load_sample("actions")}, "tube").tokenizer().export("out", "processor")
        Traceback (most recent call last):
        ValueError: 'processor' holds one robot's tokenizer; export for_robot(name), or use save_pretrained
        """
        raise ValueError(f"{format!r} holds one robot's tokenizer; export for_robot(name), or use save_pretrained")

    def _truncated(self, n_merges: int, run: Run | None) -> Self:
        return type(self)(self._quantizers, self.serializer.truncate(n_merges))

    def _describe(self) -> SavedForm:
        robots = {name: quantizer.to_json() for name, quantizer in self._quantizers.items()}
        return describe(self.serializer, quantizer=None, robots=robots)
