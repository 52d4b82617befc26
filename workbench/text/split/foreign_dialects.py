"""The two dialects of `tokenizer.json`, Oniguruma's and fancy-regex's: reading both, and writing the first.

Whatever is not known to be read exactly as the engine reads it is refused by name.
"""

from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache
from typing import NamedTuple, NoReturn

import regex

from workbench.text.split import charsets, tree
from workbench.text.split.charsets import (
    ANY,
    NEWLINE,
    NOT_NEWLINE,
    Chars,
    any_of,
    complement,
    literal,
    properties,
    union,
)
from workbench.text.split.parser import USUAL_SIGNS, Parser, Signs
from workbench.text.split.tree import Atomic, Capture, Choice, Counts, Look, Node, Opaque, Repeat, Sequence

_CONTROLS = dict(zip("abefnrtv", b"\a\b\x1b\f\n\r\t\v", strict=True))
_MAX_COUNT = 100_000  # Oniguruma's limit
_HEX = "[0-9A-Fa-f]"
_BRACED_HEX = rf"\{{{_HEX}{{1,8}}\}}"
_BRACED_NAME = r"\{\^?[A-Za-z][A-Za-z_ -]*\}"
_VISIBLE = r"[^\s\p{Cc}\p{Cn}\p{Cs}]"

_POSIX: dict[str, Callable[[], Chars]] = {
    "alnum": lambda: properties("Alphabetic Nd"),
    "alpha": lambda: properties("Alphabetic"),
    "ascii": lambda: charsets.from_runs([(0, 128)]),
    "blank": lambda: union(any_of("\t"), properties("Zs")),
    "cntrl": lambda: properties("Cc"),
    "digit": lambda: properties("Nd"),
    "graph": lambda: charsets.matched_by(_VISIBLE),
    "lower": lambda: properties("Lowercase"),
    "print": lambda: union(charsets.matched_by(_VISIBLE), properties("Zs")),
    "punct": lambda: properties("P S"),
    "space": lambda: charsets.matched_by(r"\s"),
    "upper": lambda: properties("Uppercase"),
    "word": lambda: properties("Alphabetic M Nd Pc"),
    "xdigit": lambda: any_of("0123456789ABCDEFabcdef"),
}
"""Oniguruma's POSIX classes, which it also takes as names of properties."""

_CLASS_ESCAPES = {"d": "digit", "h": "xdigit", "s": "space", "w": "word"}
_BINARY_NAMES = """Alphabetic Any Cased Emoji Emoji_Component Emoji_Modifier Emoji_Modifier_Base Emoji_Presentation
    Extended_Pictographic Ideographic Join_Control Lowercase Math Unified_Ideograph Uppercase White_Space"""
_BINARY_PROPERTIES = {name.replace("_", "").lower(): name for name in _BINARY_NAMES.split()}


class _Dialect(NamedTuple):
    """What a table can say of a dialect. Where the engines differ in grammar, the parser says so in place."""

    engine: str
    flag_letters: str
    signs: Signs
    escapes: Mapping[str, Node]  # the escapes that have a fixed meaning outside brackets
    word_chars: Callable[[], Chars]  # the meaning of `\w` outside brackets
    hex_shapes: Mapping[str, str]  # the digits that may follow `\x`, `\u` and `\U`
    property_shape: str  # the name that may follow `\p`


_AFTER_LINE_END = Sequence((Look(NEWLINE, is_behind=True), Look(ANY)))  # No line starts at the very end.
_LINE_START = tree.choice([tree.TEXT_START, _AFTER_LINE_END])
_ONIGURUMA = _Dialect(
    engine="Oniguruma",
    flag_letters="imx",
    signs={".": ("m", NOT_NEWLINE, ANY), "^": ("", _LINE_START, _LINE_START), "$": ("", tree.LINE_END, tree.LINE_END)},
    escapes={**tree.ESCAPED_ANCHORS, "Z": tree.LAST_LINE_END, "N": NOT_NEWLINE, "O": ANY},
    word_chars=cache(lambda: union(_POSIX["word"](), any_of("²³¹¼½¾"))),  # It consults a table of Latin-1.
    hex_shapes={"x": f"{_BRACED_HEX}|[0-7]{_HEX}", "u": f"{_HEX}{{4}}"},  # It reads \x80 and above as bytes of UTF-8.
    property_shape=_BRACED_NAME,
)
_FANCY_REGEX = _Dialect(
    engine="fancy-regex",
    flag_letters="imsx",
    signs={**USUAL_SIGNS, "$": ("m", tree.TEXT_END, tree.LINE_END)},
    escapes={**tree.ESCAPED_ANCHORS, "Z": Look(Sequence((Repeat(NEWLINE, 0, None), tree.TEXT_END)))},
    word_chars=charsets.word_chars,
    hex_shapes={letter: f"{_BRACED_HEX}|{_HEX}{{{n_digits}}}" for letter, n_digits in charsets.HEX_DIGITS.items()},
    property_shape=f"[CLMNPSZ]|{_BRACED_NAME}",
)


def parse_foreign(text: str, syntax: str) -> Node:
    """Return the tree of a pattern whose syntax is "oniguruma" or "fancy_regex", or raise ValueError."""
    return _ForeignParser(text, {"oniguruma": _ONIGURUMA, "fancy_regex": _FANCY_REGEX}[syntax]).parse()


class _ForeignParser(Parser):
    def __init__(self, text: str, dialect: _Dialect) -> None:
        super().__init__(text, dialect.signs)
        self._dialect = dialect
        self._is_oniguruma = dialect is _ONIGURUMA

    def parse(self) -> Node:
        root = super().parse()
        nodes = [*tree.walk(root)]
        if tree.has_unsettled_loop(root):
            self.unsupported("a repeat of something that may match nothing")
        if any(map(_stacks_lazy_repeat, nodes)):
            self.unsupported("a repeat of a repeat, one of them lazy")
        if tree.SEARCH_START in nodes and tree.can_be_empty(root):
            self.unsupported(r"\G where a match may be empty")
        if any(map(_is_intricate_lookbehind, nodes)):
            self.unsupported("a lookbehind of varying length that holds more than characters")
        if not self._is_oniguruma and any(map(_has_option_between_equal_repeats, nodes)):
            self.unsupported("something optional between two equal repeats")
        return root

    def unsupported(self, what: str, *parts: Node) -> NoReturn:
        self.refuse(f"uses {what}, which we cannot reproduce as {self._dialect.engine} reads it")

    def skip_blanks(self) -> None:
        blanks = r"|[ \t\r\n]|#[^\n]*+" if "x" in self.flags else ""
        self.read(rf"(?:\(\?#(?:\\.|[^\\)])*+\){blanks})*+")
        if "x" in self.flags and self.is_at("\f"):
            self.unsupported("a form feed under the flag x")

    def braces(self) -> Counts | None:
        found = self.read(r"([0-9]+)\}|([0-9]+),([0-9]*)\}|,([0-9]+)\}")
        if not found:
            return None
        least = self.count(found[1] or found[2] or "0")
        digits = found[1] or found[3] or found[4]
        most = self.count(digits) if digits else None
        if max(least, most or 0) > _MAX_COUNT:
            self.unsupported(f"a count above {_MAX_COUNT:,}")
        if most is not None and least > most:
            self.unsupported(f"the descending count {{{found[0]}")
        return least, most

    def repeat(self, body: Node, counts: Counts, sign: str) -> Node:
        if self._is_oniguruma:  # It reads `+` after braces as one more repeat, and likewise `?` after `{n}`.
            is_one_number = sign == "{" and "," not in self.text[self.text.rindex("{", 0, self.at) : self.at]
            is_lazy = not is_one_number and self.accept("?")
            is_possessive = sign != "{" and not is_lazy and self.accept("+")
        else:
            self.skip_blanks()
            is_lazy = self.accept("?")
            is_possessive = self.accept("+")
            if self._reads_quantifier():
                self.unsupported("a count that follows a count")
        repeat = Repeat(body, *counts, is_lazy)
        return Atomic(repeat) if is_possessive else repeat

    def _reads_quantifier(self) -> bool:
        self.skip_blanks()
        return bool(self.read(r"[?*+{]"))

    def extension(self) -> Node | None:
        if self.read(r"<[A-Za-z_]\w*>"):
            if regex.search(r"\\[1-9]", self.text):
                self.unsupported("named groups beside numbered references")
            return self.capture()
        letter = f"[{self._dialect.flag_letters}]"
        found = self.read(rf"(?=[^:)])({letter}*)(?:-({letter}+))?([:)])")
        if not found:
            self.unsupported(f"the group (?{self.text[self.at : self.at + 3]}…")
        flags = (self.flags | {*found[1]}) - {*(found[2] or "")}
        return self.group_body(flags) if found[3] == ":" else self._lone_flags(flags)

    def _lone_flags(self, flags: frozenset[str]) -> Node | None:
        """Go on after flags that stand alone, as `(?i)` does."""
        outer_flags, self.flags = self.flags, flags
        if self._is_oniguruma:  # They open a group that takes in the rest of theirs: `a(?i)b|c` is `a(?i:b|c)`.
            with self.nested():
                rest = self.alternatives()
            self.flags = outer_flags
            return rest
        if self.is_in_group:  # In fancy-regex they outlast some kinds of group.
            self.unsupported("flags that stand alone inside a group")
        if self._reads_quantifier():
            self.fail("nothing to repeat")
        return None

    def char(self, code: int) -> Node:
        if not self._is_oniguruma and chr(code) == "{" and not self.text.endswith(r"\{", 0, self.at):
            self.unsupported("a brace that starts no count")
        if "i" not in self.flags:
            return literal(code)
        chars = charsets.with_other_cases(literal(code))
        return self.fully_folded(chars, chr(code)) if self._is_oniguruma else chars

    def escape(self) -> Node:
        letter = self.take()
        if letter in self._dialect.escapes:
            return self._dialect.escapes[letter]
        if letter in "<>" and not self._is_oniguruma:
            return tree.between(self._dialect.word_chars(), letter == ">", letter == "<")
        if letter in "bB" and not self.is_at("{"):
            return tree.boundary(self._dialect.word_chars(), letter == "B")
        if letter == "b":
            self.unsupported(r"\b{")
        if letter == "R":
            return tree.line_break()
        if letter in "123456789":
            if self.read("[0-9]") or int(letter) > self.n_groups or "i" in self.flags:
                self.unsupported(f"the backreference or octal escape \\{letter}")
            return Opaque("a backreference", spelling=rf"(?:\{letter})")
        escaped = self._escaped(letter, is_in_brackets=False)
        return escaped if isinstance(escaped, Chars) else self.char(escaped)

    def _escaped(self, letter: str, is_in_brackets: bool) -> int | Chars:
        """Read the rest of an escape that may stand in brackets too. Return its code point or its class."""
        if letter in "dDhHsSwW":
            chars = self._named_class(_CLASS_ESCAPES[letter.lower()], is_in_brackets)
            return complement(chars) if letter.isupper() else chars
        if letter in "pP" and (found := self.read(self._dialect.property_shape)):
            chars = self._property(found[0].strip("{^}"), is_in_brackets)
            return complement(chars) if (letter == "P") != ("^" in found[0]) else chars
        if letter in self._dialect.hex_shapes and (found := self.read(self._dialect.hex_shapes[letter])):
            code = int(found[0].strip("{}"), 16)
            if code >= charsets.N_CODES or code in charsets.SURROGATES:
                self.fail(f"U+{code:X} is not a character")
            return code
        if letter.isascii() and letter.isalnum() and letter not in _CONTROLS:
            self.unsupported(f"the escape \\{letter}{self.text[self.at : self.at + 2]}…")
        return _CONTROLS.get(letter, ord(letter))

    def _named_class(self, name: str, is_in_brackets: bool) -> Chars:
        if name == "word" and not (self._is_oniguruma and is_in_brackets):
            return self._dialect.word_chars()
        return _POSIX[name]()

    def _property(self, name: str, is_in_brackets: bool) -> Chars:
        if self._is_oniguruma and name.lower() in _POSIX:
            return properties("P") if name.lower() == "punct" else self._named_class(name.lower(), is_in_brackets)
        chars = _unicode_property(name)
        if chars is None:
            self.unsupported(f"the property \\p{{{name}}}")
        return self._operand(chars)

    def _operand(self, chars: Chars) -> Chars:
        """Return a class that is about to be negated or combined. That is when fancy-regex adds the other cases."""
        return charsets.with_other_cases(chars) if "i" in self.flags and not self._is_oniguruma else chars

    def brackets(self) -> Node:
        chars, is_negated = self._class()
        if "i" in self.flags and self._is_oniguruma:  # It adds the other cases once, to the outermost class.
            chars = charsets.with_other_cases(chars)
            if charsets.has_long_fold(chars) and not is_negated:
                self.unsupported("a class that can match several characters when case is ignored, as [ß] does ss")
        return complement(chars) if is_negated else chars

    def _class(self) -> tuple[Chars, bool]:
        start = self.at
        chars, is_negated = self.char_class({"&&": charsets.intersection}, n_levels=2)
        source = self.text[start : self.at]
        if self._is_oniguruma and is_negated and chars.is_ascii and "[^" in source:  # It gets these wrong.
            self.unsupported(f"the double negation [{source:.40}")
        return chars, is_negated

    def members(self, endings: tuple[str, ...]) -> Chars:
        return self._operand(super().members(endings))

    def member(self) -> Chars:
        is_first = self.at == self.class_start
        if sign := self.read(r"\](?!-)|-(?!-)" if is_first else r"-(?=\])"):
            return literal(ord(sign[0]))
        if self.is_at(("]", "&&")):
            self.unsupported("a class with an empty side")
        first = self._code_or_class()
        if not self.read(r"-(?!\])"):
            return first if isinstance(first, Chars) else literal(first)
        last = self._code_or_class()
        if isinstance(first, Chars) or isinstance(last, Chars):
            self.unsupported("a hyphen beside a class")
        return self.char_range(first, last)

    def _code_or_class(self) -> int | Chars:
        if posix := self.read(r"\[:(\^?)([a-z]+):\]"):
            if posix[2] not in _POSIX:
                self.unsupported(f"the class {posix[0]}")
            chars = _POSIX[posix[2]]()
            if not self._is_oniguruma:
                chars = self._operand(charsets.intersection(chars, _POSIX["ascii"]()))
            return complement(chars) if posix[1] else chars
        if unclear := self.read(r"\[:|&&|~~|-"):
            self.unsupported(f"{unclear[0]!r} at this place in a class")
        char = self.take()
        if char == "[":
            chars, is_negated = self._class()
            return complement(chars) if is_negated else chars
        return self._escaped(self.take(), is_in_brackets=True) if char == "\\" else ord(char)


def _unicode_property(name: str) -> Chars | None:
    """Return the members of a general category, a script or a well-known binary property, or None for any other."""
    key = regex.sub("[ _-]", "", name).lower()
    if key == "ascii":
        return _POSIX[key]()
    if key in _BINARY_PROPERTIES:
        return properties(_BINARY_PROPERTIES[key])
    for kind in ("General_Category", "Script"):
        with suppress(regex.error):
            regex.compile(rf"\p{{{kind}={key}}}\p{{{key}}}")
            return properties(name.replace(" ", "_"))
    return None


def _stacks_lazy_repeat(node: Node) -> bool:
    """Tell whether a repeat holds another, and either is lazy. The engines join the two, and may change the effect."""
    match node:
        case Repeat(Repeat() as inner) | Repeat(Capture(Repeat() as inner)):
            return node.is_lazy or inner.is_lazy
    return False


def _is_intricate_lookbehind(node: Node) -> bool:
    if not isinstance(node, Look) or not node.is_behind:
        return False
    for option in node.body.options if isinstance(node.body, Choice) else [node.body]:
        is_plain = all(isinstance(part, Chars | Sequence | Choice | Repeat) for part in tree.walk(option))
        if not is_plain and tree.fixed_length(option) is None:
            return True
    return False


def _has_option_between_equal_repeats(node: Node) -> bool:
    """Tell whether a node has parts like `a+b?a+`. fancy-regex takes the last two as optional, and matches "a"."""
    items = node.items if isinstance(node, Sequence) else ()
    for three in zip(items, items[1:], items[2:], strict=False):
        match three:
            case Repeat(first, most=None), Repeat(least=0), Repeat(last, most=None) if first == last:
                return True
    return False


def write_oniguruma(root: Node, text: str, retries_empty: bool) -> str:
    """Return a pattern in Oniguruma's dialect that has the matches of this tree, or raise ValueError.

    `text` is the pattern as it was given, which is returned if Oniguruma reads it as the same tree.
    """
    if obstacle := _obstacle_to_oniguruma(root, retries_empty):
        raise ValueError(
            f"the split pattern {text!r:.200} has {obstacle}, which tokenizers reads differently, so ids would change; "
            "write it another way, or use save_pretrained"
        )
    rewritten = tree.write(root, text_end=r"\z")
    parse_foreign(rewritten, "oniguruma")  # This refuses what is not known to be read exactly.
    with suppress(ValueError):
        if parse_foreign(text, "oniguruma") == root and not any(map(tree.is_optional_anchor, tree.walk(root))):
            return text
    return rewritten


def _obstacle_to_oniguruma(root: Node, retries_empty: bool) -> str | None:
    for node in tree.walk(root):
        if isinstance(node, Opaque) and node.spelling is None:
            return node.what
        if isinstance(node, Repeat) and node.most == 0 and any(isinstance(part, Capture) for part in tree.walk(node)):
            return "a group that is repeated no times"
        if isinstance(node, Look) and node.is_behind and not all(map(_may_be_in_lookbehind, tree.walk(node.body))):
            return "a lookbehind that holds more than characters"
    if tree.has_unsettled_loop(root):
        return "a repeat of something that may match nothing"
    if retries_empty and not tree.is_empty_last(root):
        return "an empty match that comes before a longer one"
    return None


def _may_be_in_lookbehind(node: Node) -> bool:
    has_one_count = isinstance(node, Repeat) and node.least == node.most
    return has_one_count or isinstance(node, Chars | Sequence | Choice) or node == tree.TEXT_START
