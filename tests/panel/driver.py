"""A panel driven from Python, as clicks would drive it."""

import html
import re

import ipywidgets as ui

import workbench as wb


class Driver:
    def __init__(self, *args, **options):
        self.panel = wb.Workbench(*args, **options)
        self.toolbar, self.context = self.panel._toolbar, self.panel._context
        self.settle()

    def settle(self):
        self.context.worker.wait(for_drawing=True)

    def view(self, title):
        self.panel._tabs.selected_index = index = self.panel._tabs.titles.index(title)
        self.settle()
        return self.panel._views[index]

    def click(self, label, settle=True):
        def buttons(widget):
            yield from [widget] * isinstance(widget, ui.Button)
            yield from (found for child in getattr(widget, "children", ()) for found in buttons(child))

        next(button for button in buttons(self.panel) if button.description == label).click()
        if settle:
            self.settle()

    def act(self, widget, action):
        assert f'data-action="{html.escape(action)}"' in widget.value
        widget._handle_custom_msg(action, [])
        self.settle()

    def answer(self, label):
        self.act(self.context.message, label)

    def set(self, widget, value):
        widget.value = value
        self.settle()

    def run(self, size):
        self.toolbar.size.value = size
        self.click("Run")

    @property
    def message(self):
        return html.unescape(re.sub("<[^>]*>", "", self.context.message.value))
