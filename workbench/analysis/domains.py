"""What a tokenizer or a corpus says that it holds, in a form that a type checker follows."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, TypeAlias, TypeGuard

from numpy.typing import ArrayLike

from workbench.core.tokenizer import Tokenizer

if TYPE_CHECKING:
    from workbench import ActionTokenizer, Episodes, PieceCounts, SharedTokenizer, TextCorpus
    from workbench.text.tokenizer import TextTokenizer

Actions: TypeAlias = "Episodes | Iterable[ArrayLike]"
Corpus: TypeAlias = "TextCorpus | PieceCounts | Episodes | Iterable[str] | Iterable[ArrayLike] | Mapping[str, Actions]"
Sample: TypeAlias = "str | bytes | ArrayLike"


def is_text(tokenizer: Tokenizer) -> "TypeGuard[TextTokenizer]":
    return tokenizer.domain == "text"


def is_actions(tokenizer: Tokenizer) -> "TypeGuard[ActionTokenizer]":
    """A serializer alone is neither: it takes cells."""
    return tokenizer.domain == "actions"


def is_shared(tokenizer: object) -> "TypeGuard[SharedTokenizer]":
    return domain_of(tokenizer) == "robots"


def stands_for_actions(tokenizer: Tokenizer) -> "TypeGuard[ActionTokenizer | SharedTokenizer]":
    """Of one robot or of several."""
    return is_actions(tokenizer) or is_shared(tokenizer)


def domain_of(corpus: object) -> str | None:
    """None for plain data, such as a list, or a table with a column of that name."""
    domain = getattr(corpus, "domain", None)
    return domain if isinstance(domain, str) else None


def has_documents(corpus: object) -> "TypeGuard[TextCorpus]":
    """Piece counts are text too, but have none."""
    return domain_of(corpus) == "text" and getattr(corpus, "contents", None) is not None


def has_episodes(corpus: object) -> "TypeGuard[Episodes]":
    return domain_of(corpus) == "actions"
