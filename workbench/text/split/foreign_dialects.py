"""The two dialects of `tokenizer.json`. What is not known to be read exactly is refused by name."""

from abc import abstractmethod
from collections.abc import Callable
from contextlib import suppress
from functools import cache

import regex

from workbench.text.split import charsets, tree
from workbench.text.split.charsets import Chars, any_of, complement, literal, matched_by, properties, union
from workbench.text.split.parser import Counts, Parser
from workbench.text.split.tree import Atomic, Capture, Choice, Look, Node, Opaque, Repeat, Sequence

_CONTROLS = dict(zip("abefnrtv", b"\a\b\x1b\f\n\r\t\v", strict=True))
_MOST_COUNT = 100_000  # Oniguruma's limit
_HEX = "[0-9A-Fa-f]"
_UNSEEN = r"\s\p{Cc}\p{Cn}\p{Cs}"

# Oniguruma's POSIX classes, which are also names of properties.
_POSIX: dict[str, Callable[[], Chars]] = {
    "alnum": lambda: properties("Alphabetic Nd"),
    "alpha": lambda: properties("Alphabetic"),
    "ascii": lambda: charsets.from_runs([(0, 128)]),
    "blank": lambda: union(any_of("\t"), properties("Zs")),
    "cntrl": lambda: properties("Cc"),
    "digit": lambda: properties("Nd"),
    "graph": lambda: matched_by(f"[^{_UNSEEN}]"),
    "lower": lambda: properties("Lowercase"),
    "print": lambda: union(matched_by(f"[^{_UNSEEN}]"), properties("Zs")),
    "punct": lambda: properties("P S"),
    "space": lambda: matched_by(r"\s"),
    "upper": lambda: properties("Uppercase"),
    "word": lambda: properties("Alphabetic M Nd Pc"),
    "xdigit": lambda: any_of("0123456789ABCDEFabcdef"),
}
_BINARY_NAMES = """Alphabetic Any Cased Emoji Emoji_Component Emoji_Modifier Emoji_Modifier_Base Emoji_Presentation
    Extended_Pictographic Ideographic Join_Control Lowercase Math Unified_Ideograph Uppercase White_Space"""
_BINARY = {name.replace("_", "").lower(): name for name in _BINARY_NAMES.split()}


def parse_foreign(text: str, syntax: str) -> Node:
    parser = {"oniguruma": _OnigurumaParser, "fancy_regex": _FancyParser}[syntax]
    return parser(text).parse()


class _ForeignParser(Parser):
    dialect: str
    flag_letters: str

    @abstractmethod
    def word_chars(self) -> Chars:
        """`\\w` outside brackets."""

    @abstractmethod
    def named_class(self, letter: str, name: str, is_in_brackets: bool) -> Chars:
        """One of `\\d`, `\\h`, `\\s`, `\\w` and `\\p{name}`, before any negation."""

    @abstractmethod
    def posix_class(self, name: str) -> Chars:
        """`[:name:]`, before any negation."""

    @abstractmethod
    def set_flags(self, flags: frozenset[str]) -> Node | None:
        """After flags that stand alone, as `(?i)` does."""

    def operand(self, chars: Chars) -> Chars:
        """A class, or one side of an intersection, before it is negated or combined."""
        return chars

    def check_negation(self, chars: Chars, source: str) -> None:
        """Refuse to negate a class that the engine would get wrong."""

    def parse(self) -> Node:
        root = super().parse()
        if tree.has_unsettled_loop(root):
            self.beyond("a repeat of something that may match nothing")
        if any(map(_stacks_lazy_repeat, tree.walk(root))):
            self.beyond("a repeat of a repeat, one of them lazy")
        if tree.SEARCH_START in tree.walk(root) and tree.can_be_empty(root):
            self.beyond(r"\G where a match may be empty")
        if any(isinstance(node, Look) and node.is_behind and _is_intricate(node.body) for node in tree.walk(root)):
            self.beyond("a lookbehind of varying length that holds more than characters")
        return root

    def beyond(self, what: str, *parts: Node) -> Node:
        self.refuse(f"uses {what}, which we cannot reproduce as {self.dialect} reads it")

    def skip_blanks(self) -> None:
        blanks = r"|[ \t\r\n]|#[^\n]*+" if "x" in self.flags else ""
        self.read(rf"(?:\(\?#(?:\\.|[^\\)])*+\){blanks})*+")
        if "x" in self.flags and self.text.startswith("\f", self.at):
            self.beyond("a form feed under the flag x")

    def interval(self) -> Counts | None:
        found = self.read(r"([0-9]+)\}|([0-9]+),([0-9]*)\}|,([0-9]+)\}")
        if not found:
            return None
        least = self.count(found[1] or found[2] or "0")
        digits = found[1] or found[3] or found[4]
        most = self.count(digits) if digits else None
        if max(least, most or 0) > _MOST_COUNT:
            self.beyond(f"a count above {_MOST_COUNT:,}")
        if most is not None and least > most:
            self.beyond(f"the descending count {{{found[0]}")
        return least, most

    def extension(self) -> Node | None:
        if self.read(r"<[A-Za-z_]\w*>"):
            if regex.search(r"\\[1-9]", self.text):
                self.beyond("named groups beside numbered references")
            return self.capture()
        letters = f"[{self.flag_letters}]"
        found = self.read(rf"(?=[^:)])({letters}*)(?:-({letters}+))?([:)])")
        if not found:
            return self.beyond(f"the group (?{self.text[self.at : self.at + 3]}…")
        flags = (self.flags | {*found[1]}) - {*(found[2] or "")}
        return self.group_body(flags) if found[3] == ":" else self.set_flags(flags)

    def escape(self) -> Node:
        letter = self.take()
        if letter in "AzG":
            return tree.ESCAPED_ANCHORS[letter]
        if letter in "bB" and not self.text.startswith("{", self.at):
            return tree.boundary(self.word_chars(), letter == "B")
        if letter == "R":
            return tree.line_break()
        if letter in "123456789":
            if self.read("[0-9]") or int(letter) > self.n_groups or "i" in self.flags:
                self.beyond(f"the backreference or octal escape \\{letter}")
            return Opaque("a backreference", spelling=rf"(?:\{letter})")
        if letter == "b":
            self.beyond(r"\b{")
        escaped = self._escaped(letter, is_in_brackets=False)
        return escaped if isinstance(escaped, Chars) else self.char(escaped)

    def _escaped(self, letter: str, is_in_brackets: bool) -> int | Chars:
        if letter in "dDhHsSwW":
            chars = self.named_class(letter.lower(), "", is_in_brackets)
            return complement(chars) if letter.isupper() else chars
        if letter in "pP" and (found := self.property_name()):
            chars = self.named_class("p", found.removeprefix("^"), is_in_brackets)
            return complement(chars) if (letter == "P") != found.startswith("^") else chars
        if letter in "xuU" and (digits := self.hex_digits(letter)):
            code = int(digits, 16)
            if code >= charsets.N_CODES or code in charsets.SURROGATES:
                self.fail(f"U+{code:X} is not a character")
            return code
        if letter in _CONTROLS:
            return _CONTROLS[letter]
        if letter.isascii() and letter.isalnum():
            self.beyond(f"the escape \\{letter}{self.text[self.at : self.at + 2]}…")
        return ord(letter)

    def property_name(self) -> str | None:
        found = self.read(r"\{(\^?[A-Za-z][A-Za-z_ -]*)\}")
        return found[1] if found else None

    def hex_digits(self, letter: str) -> str | None:
        # To Oniguruma, \x80 and above are bytes of UTF-8.
        shapes = {"x": rf"\{{{_HEX}{{1,8}}\}}|[0-7]{_HEX}", "u": f"{_HEX}{{4}}"}
        found = self.read(shapes[letter]) if letter in shapes else None
        return found[0].strip("{}") if found else None

    def unicode_property(self, name: str) -> Chars:
        key = regex.sub("[ _-]", "", name).lower()
        if key == "ascii":
            return _POSIX[key]()
        if key in _BINARY:
            return properties(_BINARY[key])
        for kind in ("General_Category", "Script"):
            if _is_property(f"{kind}={key}") and _is_property(key):
                return properties(name.replace(" ", "_"))
        self.refuse(f"uses the property \\p{{{name}}}, which we cannot reproduce as {self.dialect} reads it")

    def bracketed(self) -> tuple[Chars, bool]:
        """After a `[`: the class before any negation, and whether it is negated."""
        self.descend(2)
        start = self.at
        is_negated = self.took("^")
        chars = self._members(is_first=True)
        while self.took("&&"):
            chars = charsets.intersection(chars, self._members(is_first=False))
        self.take()
        self.descend(-2)
        if is_negated:
            self.check_negation(chars, self.text[start : self.at])
        return chars, is_negated

    def _members(self, is_first: bool) -> Chars:
        members = []
        if is_first and self.read(r"\](?!-)"):
            members.append(literal(ord("]")))
        while not self.text.startswith(("]", "&&"), self.at):
            members.append(self.counted(self._member(is_first and not members)))
        if not members:
            self.beyond("a class with an empty side")
        return self.operand(union(*members))

    def _member(self, is_first: bool) -> Chars:
        if self.read(r"-(?=\])") or (is_first and self.read("-(?!-)")):
            return literal(ord("-"))
        first = self._code_or_class()
        if not self.read(r"-(?!\])"):
            return first if isinstance(first, Chars) else literal(first)
        last = self._code_or_class()
        if isinstance(first, Chars) or isinstance(last, Chars):
            self.beyond("a hyphen beside a class")
        elif first <= last:
            return charsets.from_runs([(first, last + 1)])
        self.fail("bad character range")

    def _code_or_class(self) -> int | Chars:
        if posix := self.read(r"\[:(\^?)([a-z]+):\]"):
            if posix[2] not in _POSIX:
                self.beyond(f"the class {posix[0]}")
            chars = self.posix_class(posix[2])
            return complement(chars) if posix[1] else chars
        if unclear := self.read(r"\[:|&&|~~|-"):
            self.beyond(f"{unclear[0]!r} at this place in a class")
        char = self.take()
        if char == "[":
            chars, is_negated = self.bracketed()
            return complement(chars) if is_negated else chars
        return self._escaped(self.take(), is_in_brackets=True) if char == "\\" else ord(char)


def _stacks_lazy_repeat(node: Node) -> bool:
    """Both engines rewrite these as one repeat, not always to the same effect."""
    match node:
        case Repeat(Repeat() as inner) | Repeat(Capture(Repeat() as inner)):
            return node.is_lazy or inner.is_lazy
    return False


def _is_intricate(behind: Node) -> bool:
    for option in behind.options if isinstance(behind, Choice) else [behind]:
        is_plain = all(isinstance(part, Chars | Sequence | Choice | Repeat) for part in tree.walk(option))
        if not is_plain and tree.fixed_length(option) is None:
            return True
    return False


def _is_property(name: str) -> bool:
    try:
        regex.compile(rf"\p{{{name}}}")
    except regex.error:
        return False
    return True


@cache
def _oniguruma_word_chars() -> Chars:
    return union(_POSIX["word"](), any_of("²³¹¼½¾"))  # outside brackets it consults a table of Latin-1


class _OnigurumaParser(_ForeignParser):
    dialect = "Oniguruma"
    flag_letters = "imx"

    def word_chars(self) -> Chars:
        return _oniguruma_word_chars()

    def named_class(self, letter: str, name: str, is_in_brackets: bool) -> Chars:
        key = {"d": "digit", "h": "xdigit", "s": "space", "w": "word"}.get(letter, name.lower())
        if key == "word" and not is_in_brackets:
            return self.word_chars()
        if key == "punct":
            return properties("P")
        return _POSIX[key]() if key in _POSIX else self.unicode_property(name)

    def posix_class(self, name: str) -> Chars:
        return _POSIX[name]()

    def check_negation(self, chars: Chars, source: str) -> None:
        if chars.is_ascii and "[^" in source:
            self.beyond(f"the double negation [{source:.40}")

    def set_flags(self, flags: frozenset[str]) -> Node:
        """They open a group that takes in all that is left of theirs: `a(?i)b|c` is `a(?i:b|c)`."""
        outer_flags = self.flags
        self.flags = flags
        self.descend(1)
        rest = self.options()
        self.descend(-1)
        self.flags = outer_flags
        return rest

    def sign(self, sign: str) -> Node:
        if sign == ".":
            return charsets.ANY if "m" in self.flags else charsets.NOT_NEWLINE
        if sign == "$":
            return tree.LINE_END
        after_newline = tree.sequence([Look(charsets.NEWLINE, is_behind=True), Look(charsets.ANY)])
        return tree.choice([tree.TEXT_START, after_newline])  # no line starts at the very end

    def escape(self) -> Node:
        if self.took("Z"):
            return tree.LAST_LINE_END
        if self.took("N"):
            return charsets.NOT_NEWLINE
        return charsets.ANY if self.took("O") else super().escape()

    def char(self, code: int) -> Node:
        if "i" not in self.flags:
            return literal(code)
        return self.folding_fully(charsets.with_other_cases(literal(code)), chr(code))

    def brackets(self) -> Node:
        chars, is_negated = self.bracketed()
        if "i" in self.flags:
            chars = charsets.with_other_cases(chars)
            if charsets.has_long_fold(chars) and not is_negated:
                self.beyond("a class that can match several characters when case is ignored, as [ß] does ss")
        return complement(chars) if is_negated else chars

    def repeated(self, body: Node, counts: Counts, sign: str) -> Node:
        """After a count in braces, `+` is one more repeat. So is `?` after `{n}`."""
        is_one_number = sign == "{" and "," not in self.text[self.text.rindex("{", 0, self.at) : self.at]
        is_lazy = not is_one_number and self.took("?")
        is_possessive = sign != "{" and not is_lazy and self.took("+")
        repeat = Repeat(body, *counts, is_lazy)
        return Atomic(repeat) if is_possessive else repeat


class _FancyParser(_ForeignParser):
    dialect = "fancy-regex"
    flag_letters = "imsx"

    def parse(self) -> Node:
        root = super().parse()
        for node in tree.walk(root):
            items = node.items if isinstance(node, Sequence) else ()
            for three in zip(items, items[1:], items[2:], strict=False):
                match three:  # it takes the last two as one optional part, so that a+b?a+ matches a
                    case Repeat(first, most=None), Repeat(least=0), Repeat(last, most=None) if first == last:
                        self.beyond("something optional between two equal repeats")
        return root

    def word_chars(self) -> Chars:
        return charsets.word_chars()

    def operand(self, chars: Chars) -> Chars:
        return charsets.with_other_cases(chars) if "i" in self.flags else chars

    def named_class(self, letter: str, name: str, is_in_brackets: bool) -> Chars:
        if letter == "p":
            return self.operand(self.unicode_property(name))
        if letter == "w":
            return self.word_chars()
        return _POSIX[{"d": "digit", "h": "xdigit", "s": "space"}[letter]]()

    def posix_class(self, name: str) -> Chars:
        return self.operand(charsets.intersection(_POSIX[name](), _POSIX["ascii"]()))

    def property_name(self) -> str | None:
        found = self.read("[CLMNPSZ]")
        return found[0] if found else super().property_name()

    def hex_digits(self, letter: str) -> str | None:
        n_digits = {"x": 2, "u": 4, "U": 8}[letter]
        found = self.read(rf"\{{{_HEX}{{1,8}}\}}|{_HEX}{{{n_digits}}}")
        return found[0].strip("{}") if found else None

    def set_flags(self, flags: frozenset[str]) -> None:
        if self.is_in_group:  # they outlast some kinds of group
            self.beyond("flags that stand alone inside a group")
        self.flags = flags
        self.skip_blanks()
        if self.read(r"[?*+{]"):
            self.fail("nothing to repeat")

    def sign(self, sign: str) -> Node:
        if sign == ".":
            return charsets.ANY if "s" in self.flags else charsets.NOT_NEWLINE
        if "m" in self.flags:
            return tree.LINE_START if sign == "^" else tree.LINE_END
        return tree.TEXT_START if sign == "^" else tree.TEXT_END

    def escape(self) -> Node:
        if self.took("Z"):
            return Look(tree.sequence([Repeat(charsets.NEWLINE, 0, None), tree.TEXT_END]))
        if found := self.read("[<>]"):
            return tree.between(self.word_chars(), found[0] == ">", found[0] == "<")
        return super().escape()

    def char(self, code: int) -> Node:
        if chr(code) == "{" and self.text[self.at - 2 : self.at] != r"\{":
            self.beyond("a brace that starts no count")
        return self.operand(literal(code))

    def brackets(self) -> Node:
        chars, is_negated = self.bracketed()
        return complement(chars) if is_negated else chars

    def repeated(self, body: Node, counts: Counts, sign: str) -> Node:
        self.skip_blanks()
        repeat = Repeat(body, *counts, self.took("?"))
        is_possessive = self.took("+")
        self.skip_blanks()
        if self.read(r"[?*+{]"):
            self.beyond("a count that follows a count")
        return Atomic(repeat) if is_possessive else repeat


_SIGNS = {(0, 1): "?", (0, None): "*", (1, None): "+"}


def for_regex(root: Node) -> str:
    return "(?V1)" + _written(root, text_end=r"\Z")


def for_oniguruma(root: Node, text: str, retries_empty: bool) -> str:
    """`text` is the pattern as it was given, which is kept if it means the same. Raises ValueError."""
    if obstacle := _obstacle(root, retries_empty):
        raise ValueError(
            f"the split pattern {text!r:.200} has {obstacle}, which tokenizers reads differently, so ids would change; "
            "write it another way, or use save_pretrained"
        )
    rewritten = _written(root, text_end=r"\z")
    parse_foreign(rewritten, "oniguruma")  # which refuses what is not known to be read exactly
    with suppress(ValueError):
        if parse_foreign(text, "oniguruma") == root and not any(map(_repeats_anchor, tree.walk(root))):
            return text
    return rewritten


def _obstacle(root: Node, retries_empty: bool) -> str | None:
    for node in tree.walk(root):
        if isinstance(node, Opaque) and node.spelling is None:
            return node.what
        if isinstance(node, Repeat) and node.most == 0 and any(isinstance(part, Capture) for part in tree.walk(node)):
            return "a group that is repeated no times"
        if isinstance(node, Look) and node.is_behind and not all(map(_can_be_behind, tree.walk(node.body))):
            return "a lookbehind that holds more than characters"
    if tree.has_unsettled_loop(root):
        return "a repeat of something that may match nothing"
    if retries_empty and not tree.is_empty_last(root):
        return "an empty match that comes before a longer one"
    return None


def _repeats_anchor(node: Node) -> bool:
    if not isinstance(node, Repeat) or node.most not in (0, 1):
        return False
    return tree.can_be_empty(node.body) and any(map(tree.is_anchor, tree.walk(node.body)))


def _can_be_behind(node: Node) -> bool:
    is_counted_out = isinstance(node, Repeat) and node.least == node.most
    return is_counted_out or isinstance(node, Chars | Sequence | Choice) or node == tree.TEXT_START


def _written(root: Node, text_end: str) -> str:
    """In the syntax that the two share, which lacks only a name for the end of the text."""

    def write(node: Node) -> str:
        match node:
            case Chars():
                return node.spelling
            case Sequence(items):
                return "".join(f"(?:{write(item)})" if isinstance(item, Choice) else write(item) for item in items)
            case Choice(options):
                return "|".join(map(write, options))
            case Atomic(Repeat(Chars(), is_lazy=False) as repeat) if (repeat.least, repeat.most) in _SIGNS:
                return write(repeat) + "+"
            case Atomic(body):
                return f"(?>{write(body)})"
            case Capture(body):
                return f"({write(body)})"
            case Repeat(body, least, most, is_lazy) if _repeats_anchor(node):  # which Oniguruma does not allow
                once = write(body) if most else ""
                if least == most:
                    return f"(?:{once})"
                return f"(?:|{once})" if is_lazy else f"(?:{once}|)"
            case Repeat(body):
                is_one_item = isinstance(body, Chars | Capture)
                return (write(body) if is_one_item else f"(?:{write(body)})") + _count(node)
            case Look(body, is_behind, is_negated):
                if node in (tree.TEXT_START, tree.TEXT_END):
                    return r"\A" if is_behind else text_end
                return f"(?{'<' if is_behind else ''}{'!' if is_negated else '='}{write(body)})"
            case Opaque(spelling=str(spelling)):
                return spelling
        raise ValueError(node.what)

    return write(root)


def _count(repeat: Repeat) -> str:
    if repeat.least == repeat.most:
        return f"{{{repeat.least}}}"
    most = "" if repeat.most is None else repeat.most
    count = _SIGNS.get((repeat.least, repeat.most), f"{{{repeat.least},{most}}}")
    return count + "?" if repeat.is_lazy else count
