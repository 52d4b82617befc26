"""A panel without a browser. It reads the HTML that the page would show, and sends the events that the page would."""

import html
import itertools
import json
import re

from bs4 import BeautifulSoup

import workbench as wb
from workbench.panel import worker


def hurry(monkeypatch):
    """Shorten the pause before the slow parts are drawn, for which every click would otherwise wait."""
    monkeypatch.setattr(worker, "_FRAME_SECONDS", 0.002)


def words(element):
    return " ".join(element.get_text(" ").split())


def figures(element):
    """The plotly figures within an element, each with its `data` and `layout`."""
    return [json.loads(each["data-figure"]) for each in element.select("[data-figure]")]


def rows(element):
    """The words in each cell of the first table that an element is or holds, less its headings."""
    table = element if element.name == "table" else element.find("table")
    return [[words(cell) for cell in row.find_all(["th", "td"])] for row in table.find_all("tr") if row.td]


def records(element):
    """The rows of a table, each by the headings of its columns."""
    headings = [words(cell) for cell in element.find("tr").find_all("th")]
    return [dict(zip(headings, row, strict=True)) for row in rows(element)]


def links(element):
    """The ids of the tokens that can be clicked within an element."""
    return [int(each["data-action"]) for each in element.select("[data-action]") if each["data-action"].isdecimal()]


def chips(element):
    """The ids of the tokens that are drawn as chips within an element."""
    return [int(each["title"].removeprefix("id ")) for each in element.select(".wb-chip[title]")]


def parsed(markup):
    return BeautifulSoup(markup, "html.parser")


class Driver:
    def __init__(self, *args, **options):
        self.panel = wb.Workbench(*args, **options)
        self._page = self.panel._panel.page
        self._edits = itertools.count()
        self._parsed = (None, None)
        self.settle()

    def settle(self):
        self.panel._state.worker.wait(for_drawing=True)

    def send(self, event, buffers=(), settle=True):
        self._page._handle_custom_msg(event, list(buffers))
        if settle:
            self.settle()

    # Looking

    @property
    def page(self):
        contents = self._page.get_state()

        def filled(name):
            content = contents.get(f"part {name}") or ""
            if isinstance(content, dict):
                return f'<div data-figure="{html.escape(name)}"></div>'
            place = r'<div data-part="([^"]*)"></div>'
            return re.sub(place, lambda found: f"<div>{filled(html.unescape(found[1]))}</div>", content)

        if contents != self._parsed[0]:
            page = BeautifulSoup(filled("panel"), "html.parser")
            for each in page.find_all(attrs={"data-figure": True}):
                each["data-figure"] = contents[f"part {each['data-figure']}"]["figure"]
            self._parsed = (contents, page)
        return self._parsed[1]

    @property
    def sent(self):
        """All that the page holds, in view or not."""
        return str(self._page.get_state())

    def card(self, title):
        """The card of this title, or None if the page would show none."""
        for card in self.page.select(".wb-card"):
            has_content = any(each.contents for each in card.find_all("div", recursive=False))
            if card.select_one(".wb-title").text == title and has_content:
                return card
        return None

    def pages(self, find):
        """Turn the pages of the list within the element that `find` returns, and yield that element at each."""
        yield find()
        while (turning := find().find("button", string="Next")) and not turning.has_attr("disabled"):
            self.click(turning)
            yield find()

    @property
    def error(self):
        """The message, if it is shown as an error."""
        return self.message if self.page.select_one(".wb-message.wb-error") else ""

    @property
    def answers(self):
        """The answers to the question that is asked, if one is."""
        return [each.text for each in self.page.select(".wb-question button")]

    @property
    def intent(self):
        """The sentence beside Start."""
        return words(self.page.select_one(".wb-start code"))

    @property
    def doubts(self):
        """What the set-up warns of, under Data."""
        return " ".join(map(words, self.card("1. Data").select(".wb-warning")))

    @property
    def dimensions(self):
        """The range of each row of a recording's table, by its name."""
        return {name: span for _, _, name, span, *_ in rows(self.page.find(attrs={"aria-label": "Dimensions"}))}

    @property
    def message(self):
        found = self.page.select_one(".wb-message")
        return "" if found is None else found.select_one("code").text

    @property
    def status(self):
        return words(self.page.select_one(".wb-status"))

    @property
    def subject(self):
        """What the header says is trained on and measured on."""
        return words(self.page.select_one(".wb-subject"))

    @property
    def view(self):
        return self.page.select_one(".wb-view")["data-view"]

    def control(self, label):
        """The input, menu or text area of this label, or None."""
        return self.page.find(["input", "select", "textarea"], attrs={"aria-label": label})

    def value(self, label):
        control = self.control(label)
        typed = self._page.get_state().get(f"field {control['name']}")
        is_gone = control.name == "select" and typed not in json.loads(control["data-choices"])
        return control["data-default"] if typed is None or is_gone or (label == "Timeline" and not typed) else typed

    def choices(self, label):
        """The values that a menu offers."""
        return [each["value"] for each in self.control(label).select("option")]

    def labels(self, title):
        """The labels of the fields in a card."""
        return [each["aria-label"] for each in self.card(title).find_all(["input", "select", "textarea"])]

    def code(self):
        self.tab("Export")
        return self.card("This session as code").select_one("pre").text

    def run_code(self, **blanks):
        """Run the session's code with these in its blanks, and return its variables."""
        code = self.code()
        assert sorted(set(re.findall(r"^(\w+) = \.\.\.", code, re.MULTILINE))) == sorted(blanks), code
        scope = {"given": blanks}
        exec(re.sub(r"^(\w+) = \.\.\.", r"\1 = given['\1']", code, flags=re.MULTILINE), scope)
        return scope

    # Acting

    def fill(self, label, value):
        """Type into a field and leave it. A menu takes a choice's value, and a tick True or False."""
        control = self.control(label)
        assert control is not None, f"no field {label!r} in: {words(self.page)}"
        value = {True: "yes", False: "no"}[value] if isinstance(value, bool) else str(value)
        assert control.name != "select" or value in json.loads(control["data-choices"])
        self.send({"kind": "edit", "name": control["name"], "value": value, "edit": next(self._edits)})
        if control.get("data-action"):
            self.send({"kind": "click", "action": control["data-action"]})

    def click(self, target, nth=0, settle=True):
        """Click a button by its label, or any element that has an action."""
        if isinstance(target, str):
            buttons = [each for each in self.page.select("button") if each.text == target]
            assert buttons, f"no button {target!r} in: {words(self.page)}"
            target = buttons[nth]
        assert not target.has_attr("disabled")
        if target.has_attr("name"):
            event = {"kind": "edit", "name": target["name"], "value": target["value"], "edit": next(self._edits)}
        else:
            event = {"kind": "click", "action": target["data-action"]}
        self.send(event, settle=settle)

    def tab(self, title):
        self.click(self.page.select_one(f'[role=tab][value="{title}"]'))

    def upload(self, contents):
        """Choose files, which are given as bytes by name."""
        self.tab("Set up")
        self.click("Upload")
        sizes = {"names": list(contents), "n_bytes": sum(map(len, contents.values()))}
        self.send({"kind": "upload", "stage": "begin", **sizes})
        for number, content in enumerate(contents.values()):
            self.send({"kind": "upload", "stage": "part", "number": number}, [content])
        self.send({"kind": "upload", "stage": "end"})

    def say_purpose(self, purpose):
        """Answer what a robot's tokenizer is for, and for a policy the question that follows."""
        self.fill("What is it for?", purpose)
        if purpose == "policy":
            self.fill("The data is as my policy's loader gives it, after any normalising", True)

    def edit(self, task):
        self.tab("Edit")
        self.click(task)

    def click_kept(self, name, label):
        """Click a button of a tokenizer that is kept for Compare."""
        self.tab("Compare")
        (line,) = [each for each in self.page.select(".wb-kept") if each.code.text == name]
        self.click(line.find("button", string=label))

    def save(self, folder, format="bpe.json"):
        self.tab("Export")
        self.fill("Folder", folder)
        self.fill("Format", format)
        self.click("Save")

    def choose_sample(self, name):
        self.tab("Set up")
        self.click("Sample")
        self.fill("Sample", name)

    def run(self, size):
        self.fill("to size", size)
        self.click("Run")

    def choose_path(self, path):
        self.tab("Set up")
        self.click("Path")
        self.fill("File, folder or glob", path)

    def start_from(self, start, path, only_measure=False):
        self.tab("Set up")
        self.click(start)
        self.fill("Folder, file or hub name", path)
        self.fill("Only measure it on the data, and train nothing", only_measure)
        self.click("Start")
