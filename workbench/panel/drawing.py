"""Drawing a view: cards of HTML and of parts, each of which is drawn again only when its arguments change."""

import html
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Literal, NamedTuple, ParamSpec

from plotly.graph_objects import Figure

from workbench.panel.elements import tag, trouble
from workbench.panel.page import Page
from workbench.panel.wording import describe

Arguments = ParamSpec("Arguments")
Pace = Literal["quick", "slow", "idle"]


class Part(NamedTuple):
    """A call that gives HTML or a figure. Its arguments are all that it depends on."""

    draw: Callable[..., str | Figure]
    arguments: tuple[Any, ...]
    keywords: Mapping[str, Any]
    pace: Pace


def quick(draw: Callable[Arguments, str | Figure], *arguments: Arguments.args, **keywords: Arguments.kwargs) -> Part:
    """Make a part that is drawn with the rest of its view."""
    return Part(draw, arguments, keywords, "quick")


def slow(draw: Callable[Arguments, str | Figure], *arguments: Arguments.args, **keywords: Arguments.kwargs) -> Part:
    """Make a part that may read the corpus or replay the run. It follows once the user has paused for a moment."""
    return Part(draw, arguments, keywords, "slow")


def idle(draw: Callable[Arguments, str | Figure], *arguments: Arguments.args, **keywords: Arguments.kwargs) -> Part:
    """Make a slow part that also waits until training has stopped."""
    return Part(draw, arguments, keywords, "idle")


class Card:
    """A box with a title and a hint, both as text. A card whose contents all come out empty is not shown."""

    def __init__(self, title: str, hint: str, *contents: object, style: str = "") -> None:
        self.parts: dict[str, Part] = {}
        body = ""
        for given in contents:
            content = quick(_as_it_is, given) if isinstance(given, Figure) else given
            if isinstance(content, Part):
                name = f"{title}: {content.draw.__name__}"
                self.parts[name] = content
                body += place_of(name)
            else:
                body += tag("div", str(content))
        heading = tag("span", html.escape(title), class_="wb-title") + tag("span", html.escape(hint), class_="wb-note")
        self.html = tag("section", tag("header", heading) + body, class_=f"wb-card {style}")


WIDE = "wb-wide"
"""The style of a card that has a row to itself."""


def _as_it_is(figure: Figure) -> Figure:
    return figure


def place_of(name: str) -> str:
    """Write the element that the page fills with the part of this name."""
    return tag("div", "", data_part=name)


class Screen:
    """What the page shows, and which of its parts are still to be drawn. Only the worker draws views."""

    def __init__(self, page: Page) -> None:
        self._page = page
        self._subject: object = None
        self._wanted: dict[str, Part] = {}
        self._drawn: dict[str, Part | None] = {}  # None stands for an attempt that failed.

    def put(self, **contents: str) -> None:
        """Have these pieces of HTML sent with whatever is sent next."""
        self._page.put({f"part {name}": content for name, content in contents.items()})

    def draw(self, title: str, cards: Iterable[Card | str], subject: object) -> None:
        """Draw a view but for its slow parts. Nothing of another `subject` stays in sight meanwhile."""
        cards = list(cards)
        wanted = {name: part for card in cards if isinstance(card, Card) for name, part in card.parts.items()}
        self._page.put({f"part {name}": None for name in self._wanted.keys() - wanted.keys()})
        self._drawn = {name: part for name, part in self._drawn.items() if name in wanted and subject == self._subject}
        self._subject = subject
        self._wanted = wanted
        contents = "".join(card.html if isinstance(card, Card) else card for card in cards)
        self.put(view=tag("div", contents, class_="wb-view", data_view=title))
        self._mark_outdated()
        self.draw_parts("quick")

    def draw_parts(self, pace: Pace) -> None:
        """Draw the outdated parts of one pace. Quick ones are sent together, and others one by one."""
        try:
            for name, part in self._wanted.items():
                if part.pace == pace and self._drawn.get(name) != part:
                    self._draw_part(name, part)
                    if pace != "quick":
                        self._page.flush()
        finally:
            self._page.flush()

    def _draw_part(self, name: str, part: Part) -> None:
        content: object
        try:
            content = part.draw(*part.arguments, **part.keywords)
            self._drawn[name] = part
        except Exception as error:  # noqa: BLE001 - one part that cannot be drawn must not take the others with it
            content = trouble(describe(error))
            self._drawn[name] = None
        if isinstance(content, Figure):
            chosen = tuple(each for each in part.arguments if isinstance(each, str | int))
            figure = content.to_json(validate=False, remove_uids=False)
            content = {"figure": figure, "subject": str(hash((self._subject, chosen)))}
        self._page.put({f"part {name}": content})
        self._mark_outdated()

    def _mark_outdated(self) -> None:
        """Have the page dim the parts of an earlier step, and hide those of another tokenizer or corpus."""
        due = [
            name
            for name, part in self._wanted.items()
            if name not in self._drawn or self._drawn[name] not in (part, None)
        ]
        self._page.put({"outdated": {name: "dim" if name in self._drawn else "hide" for name in due}})
