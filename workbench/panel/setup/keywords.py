"""Reading what is typed freely: keywords as Python, and lists of tokens."""

import ast
import re
from collections.abc import Container
from typing import Any

from workbench.panel.wording import KEYWORDS_LABEL
from workbench.text.split.backtracking import compile_pattern

Keywords = dict[str, Any]

_ADVICE = (
    f"“{KEYWORDS_LABEL}” takes keywords with plain values, each once and with commas between them, "
    "as in ties='huggingface', min_frequency=2."
)
_PYTHON_LIST = re.compile(r"""\s*[\[(]\s*(["'].*["']),?\s*[\])]\s*""", re.DOTALL)
_IN_THREES = r"[=:]\d{1,3}(?:,\d{3})+"
_WORD = re.compile(rf"""(?:(["'])(.+?)\1({_IN_THREES}|=\d+)?|([^\s,;]+?)({_IN_THREES})?)(?=[\s,;]|$)""")


def read_keywords(typed: str) -> Keywords:
    """Read `name=value, ...`, whose values are literals or `regex.compile(...)` of one. Nothing is run."""
    return {str(keyword.arg): _literal(keyword.value) for keyword in _parsed(typed)}


def with_keywords(typed: str, dropped: Container[str], added: Keywords) -> str:
    """Return what was typed, with some keywords dropped and others added."""
    kept = [ast.unparse(keyword) for keyword in _parsed(typed) if keyword.arg not in dropped]
    return ", ".join([*kept, *(f"{name}={value!r}" for name, value in added.items())])


def joined(in_fields: Keywords, as_python: Keywords) -> Keywords:
    """Join what the fields say with what is typed as Python, unless the two disagree."""
    for name in in_fields.keys() & as_python.keys():
        if in_fields[name] != as_python[name]:
            raise ValueError(
                f"The fields say {name}={in_fields[name]!r:.60}, and “{KEYWORDS_LABEL}” says {as_python[name]!r:.60}. "
                "Leave one of them out."
            )
    return in_fields | as_python


def _parsed(typed: str) -> list[ast.keyword]:
    try:
        call = ast.parse(f"call({typed.strip().rstrip('.')}\n)", mode="eval").body  # Advice may end a sentence.
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise ValueError(_ADVICE) from None
    match call:
        case ast.Call(ast.Name(), [], keywords) if len({each.arg for each in keywords} - {None}) == len(keywords):
            return keywords
    raise ValueError(_ADVICE)


def _literal(node: ast.expr) -> object:
    match node:
        case ast.Call(ast.Attribute(ast.Name("re" | "regex"), "compile"), [ast.Constant(str(pattern))], []):
            return compile_pattern(pattern)
    try:
        return ast.literal_eval(node)
    except (ValueError, TypeError):
        raise ValueError(_ADVICE) from None


def read_words(typed: str) -> list[str]:
    """Cut a list of tokens at spaces, commas and semicolons. One that holds any of those is put in quotes."""
    if as_list := _PYTHON_LIST.fullmatch(typed):
        typed = as_list[1]
    return [quoted + bare + (id + other_id).replace(",", "") for _, quoted, id, bare, other_id in _WORD.findall(typed)]
