"""The grammar that all dialects share: alternatives, sequences, repeats, groups, lookarounds and classes.

Escapes, flags and the members of classes differ, so `regex_dialect.py` and `foreign_dialects.py` supply those.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import reduce
from typing import NoReturn

from workbench.support.limits import MAX_PATTERN_CHARS, MAX_PATTERN_DEPTH, MAX_PATTERN_RANGES
from workbench.text.split import tree
from workbench.text.split.charsets import ANY, NOT_NEWLINE, Chars, from_runs, long_folds, union
from workbench.text.split.tree import Atomic, Capture, Counts, Look, Node, Repeat, Sequence

_LOOKAROUNDS = {"=": (False, False), "!": (False, True), "<=": (True, False), "<!": (True, True)}

Operators = Mapping[str, Callable[[Chars, Chars], Chars]]
"""The operators between the members of a class, the loosest first."""

Signs = Mapping[str, tuple[str, Node, Node]]
"""For each of `.`, `^` and `$`: the flag that changes its meaning, its usual meaning, and that under the flag."""

USUAL_SIGNS: Signs = {
    ".": ("s", NOT_NEWLINE, ANY),
    "^": ("m", tree.TEXT_START, tree.LINE_START),
    "$": ("m", tree.LAST_LINE_END, tree.LINE_END),
}


class Parser(ABC):
    """A recursive-descent parser for one pattern. Each method reads on from `at`, and leaves it after what it read."""

    def __init__(self, text: str, signs: Signs, flags: str = "") -> None:
        self.text = text
        self._signs = signs
        self.at = 0
        self.flags = frozenset(flags)  # the letters of the flags that are on, in the dialect's own sense
        self.n_groups = 0
        self.is_in_group = False
        self.class_start = 0  # the place of the first member of the class that was last opened
        self._keeps_groups = bool(re.search(r"\\[1-9]", text))
        self._depth = 0
        self._n_ranges = 0
        self._folded: dict[int, tuple[Chars, str]] = {}  # each fully folded letter and its folding, by the node's id

    def parse(self) -> Node:
        """Return the tree of the whole pattern, or raise ValueError."""
        if len(self.text) > MAX_PATTERN_CHARS:
            self.refuse(f"has {len(self.text):,} characters, and the limit is {MAX_PATTERN_CHARS:,}")
        root = self.alternatives()
        if self.at < len(self.text):
            self.fail("unbalanced parenthesis")
        if self._folded and any(map(self._spells_long_fold, tree.walk(root))):
            return self.unsupported("letters that one character can match when case is ignored, as ß does ss", root)
        return root

    # Each dialect supplies these.

    @abstractmethod
    def unsupported(self, what: str, *parts: Node) -> Node:
        """Refuse something that the tree cannot express, or return an opaque node for it."""

    @abstractmethod
    def skip_blanks(self) -> None:
        """Move past comments, and past the white space that the flag x allows."""

    @abstractmethod
    def char(self, code: int) -> Node:
        """Return the node for a character that stands for itself."""

    @abstractmethod
    def escape(self) -> Node:
        """Read what follows a backslash outside brackets."""

    @abstractmethod
    def brackets(self) -> Node:
        """Read what follows the `[` of a class."""

    @abstractmethod
    def member(self) -> Chars:
        """Read one member of a class: a character, a range or a class."""

    @abstractmethod
    def extension(self) -> Node | None:
        """Read what follows a `(?` that the dialects do not share. Return None if it matches nothing, as flags do."""

    @abstractmethod
    def braces(self) -> Counts | None:
        """Read the counts that follow a `{`. Return None if there are none; `at` may then be anywhere."""

    @abstractmethod
    def repeat(self, body: Node, counts: Counts, sign: str) -> Node:
        """Read whether the quantifier that began with `sign` is lazy or possessive, and return the repeat."""

    # These read characters and hold the limits.

    def refuse(self, reason: str) -> NoReturn:
        raise ValueError(f"the split pattern {self.text!r:.200} {reason}")

    def fail(self, fault: str) -> NoReturn:
        self.refuse(f"is not a valid regex: {fault} at position {self.at}")

    def take(self) -> str:
        """Read the next character, which must exist."""
        if self.at >= len(self.text):
            self.fail("unexpected end")
        self.at += 1
        return self.text[self.at - 1]

    def is_at(self, wanted: str | tuple[str, ...]) -> bool:
        """Tell whether this text comes next, without reading it."""
        return self.text.startswith(wanted, self.at)

    def accept(self, wanted: str) -> bool:
        """Read this text if it comes next, and tell whether it did."""
        is_there = self.is_at(wanted)
        if is_there:
            self.at += len(wanted)
        return is_there

    def read(self, shape: str) -> re.Match[str] | None:
        """Read a match of the regular expression `shape`, if one comes next."""
        found = re.compile(shape, re.DOTALL).match(self.text, self.at)
        if found:
            self.at = found.end()
        return found

    def count(self, digits: str) -> int:
        if len(digits.lstrip("0")) > 10:
            self.fail("repeat count too big")
        return int(digits[-10:] or 0)

    @contextmanager
    def nested(self, n_levels: int = 1) -> Iterator[None]:
        """Count what is read inside against the limit on depth, which keeps recursion within Python's stack."""
        outer_depth = self._depth
        self._descend(n_levels)
        yield
        self._depth = outer_depth

    def _descend(self, n_levels: int) -> None:
        self._depth += n_levels
        if self._depth > MAX_PATTERN_DEPTH:
            self.refuse(f"nests more than {MAX_PATTERN_DEPTH} deep")

    # These are the shared grammar.

    def alternatives(self) -> Node:
        options = [self._sequence()]
        while self.accept("|"):
            options.append(self._sequence())
        return tree.choice(options)

    def _sequence(self) -> Node:
        items: list[Node] = []
        own_depth = self._depth
        while True:
            self.skip_blanks()
            if self.at == len(self.text) or self.is_at(("|", ")")):
                self._depth = own_depth
                return tree.sequence(items)
            sign = self.take()
            if counts := self._quantifier(sign):
                if not items:
                    self.fail("nothing to repeat")
                items[-1] = self.repeat(items[-1], counts, sign)
                self._descend(1)  # Quantifiers that follow one another nest.
            elif (item := self.item(sign)) is not None:
                items.append(item)
                self._depth = own_depth

    def _quantifier(self, sign: str) -> Counts | None:
        if sign != "{":
            return tree.QUANTIFIERS.get(sign)
        start = self.at
        counts = self.braces()
        if counts is None:
            self.at = start
        return counts

    def item(self, sign: str) -> Node | None:
        """Read the rest of the group, class, escape or character that began with `sign`."""
        if sign == "(":
            return self._group()
        if sign == "[":
            return self.brackets()
        if sign == "\\":
            return self.escape()
        if sign not in self._signs:
            return self.char(ord(sign))
        flag, usual, flagged = self._signs[sign]
        return flagged if flag in self.flags else usual

    def _group(self) -> Node | None:
        if not self.read(r"\?"):
            return self.capture()
        for opening, (is_behind, is_negated) in _LOOKAROUNDS.items():
            if self.accept(opening):
                return Look(self.group_body(), is_behind, is_negated)
        if self.accept(">"):
            return Atomic(self.group_body())
        if self.accept(":"):
            return self.group_body()
        return self.extension()

    def capture(self) -> Node:
        self.n_groups += 1
        body = self.group_body()
        return Capture(body) if self._keeps_groups else body

    def group_body(self, flags: frozenset[str] | None = None) -> Node:
        """Read up to and past a group's `)`, under other flags if they are given."""
        outer = self.flags, self.is_in_group
        self.is_in_group = True
        if flags is not None:
            self.flags = flags
        with self.nested():
            body = self.alternatives()
        if not self.accept(")"):
            self.fail("missing )")
        self.flags, self.is_in_group = outer
        return body

    def char_class(self, operators: Operators, n_levels: int) -> tuple[Chars, bool]:
        """Read what follows a `[`. Return the class before any negation, and whether it is negated."""

        def operation(signs: list[str]) -> Chars:
            if not signs:
                return self.members(endings=("]", *operators))
            operands = [operation(signs[1:])]
            while self.accept(signs[0]):
                operands.append(operation(signs[1:]))
            return reduce(operators[signs[0]], operands)

        with self.nested(n_levels):
            is_negated = self.accept("^")
            self.class_start = self.at
            chars = operation([*operators])
            self.take()
        return chars, is_negated

    def members(self, endings: tuple[str, ...]) -> Chars:
        """Read one member of a class, and any more up to one of these endings."""
        members: list[Chars] = []
        while not members or not self.is_at(endings):
            members.append(self.member())
            self._n_ranges += len(members[-1].edges) // 2
            if self._n_ranges > MAX_PATTERN_RANGES:
                self.refuse(f"has more than {MAX_PATTERN_RANGES:,} ranges of characters in its classes")
        return union(*members)

    def char_range(self, first: int, last: int) -> Chars:
        if first > last:
            self.fail("bad character range")
        return from_runs([(first, last + 1)])

    # Under full case folding one character can match several, which the tree cannot express. These notice it.

    def fully_folded(self, chars: Chars, letter: str) -> Chars:
        """Return a node of its own for `letter` in any case, and note that it may fold with its neighbours."""
        node = Chars(chars.edges, chars.spelling, chars.members)
        self._folded[id(node)] = node, letter.casefold()
        return node

    def _spells_long_fold(self, node: Node) -> bool:
        letters = self._folded_letters(node)
        return len(letters) > 1 and any(fold in letters for fold in long_folds().values())

    def _folded_letters(self, node: Node) -> str:
        """Return a node's folded letters in a row, as an engine may join them. A space stands for anything else."""
        match node:
            case Sequence(items):
                return "".join(map(self._folded_letters, items))
            case Repeat(Chars() as body, least) if least:
                return self._folded_letters(body) * min(least, 3)
            case Repeat(Sequence(items), least) if least and all(isinstance(item, Chars) for item in items):
                return self._folded_letters(node.body) * min(least, 2)
        return self._folded[id(node)][1] if id(node) in self._folded else " "
