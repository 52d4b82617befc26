"""A panel without a browser. It reads the HTML that the page would show, and sends the events that the page would."""

import itertools
import json
import re

from bs4 import BeautifulSoup

import workbench as wb


def words(element):
    return " ".join(element.get_text(" ").split())


def figures(element):
    """The plotly figures within an element, each with its `data` and `layout`."""
    return [json.loads(each["data-figure"]) for each in element.select("[data-figure]")]


class Driver:
    def __init__(self, *args, **options):
        self.panel = wb.Workbench(*args, **options)
        self._page = self.panel._panel.page
        self._edits = itertools.count()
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
                figure = content["figure"].replace("&", "&amp;").replace("'", "&#39;")
                return f"<div data-figure='{figure}'></div>"
            place = r'<div data-part="([^"]*)"></div>'
            return re.sub(place, lambda found: f"<div>{filled(found[1].replace('&#x27;', chr(39)))}</div>", content)

        return BeautifulSoup(filled("panel"), "html.parser")

    def card(self, title):
        """The card of this title, or None if the page would show none."""
        for card in self.page.select(".wb-card"):
            has_content = any(each.contents for each in card.find_all("div", recursive=False))
            if card.select_one(".wb-title").text == title and has_content:
                return card
        return None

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

    def code(self):
        self.tab("Export")
        return self.card("This session as code").select_one("pre").text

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
