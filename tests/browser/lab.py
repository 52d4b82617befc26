"""Real JupyterLab, started by our own command, in real Chromium."""

import json
import os
import secrets
import shutil
import socket
import subprocess
import sys
import time
import urllib.request
from contextlib import contextmanager

import nbformat
from playwright.sync_api import expect, sync_playwright

TIMEOUT = 90_000  # the first panel may have to compile
expect.set_options(timeout=TIMEOUT)
CHROMIUM = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
KERNEL = "jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel"
NOT_OURS = {
    "Cannot read properties of undefined (reading 'schema')",  # Notebook 7.7 raises it on a page without widgets too
    "[anywidget] Failed to initialize model.",  # on a busy machine; a test shows that the panel recovers
}


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET)


@contextmanager
def watched_page(browser, allowed, **options):
    """A page that may ask for nothing but URLs that start with `allowed`, and must raise no error."""
    page, problems = browser.new_page(**{"viewport": {"width": 1280, "height": 1500}} | options), []
    page.set_default_timeout(TIMEOUT)
    page.on("pageerror", lambda error: problems.append(str(error)))
    page.route(
        lambda url: not url.startswith(allowed), lambda route: problems.append(route.request.url) or route.abort()
    )
    try:
        yield page
    finally:
        page.close()
    assert not set(problems) - NOT_OURS, problems


class Lab:
    def __init__(self, folder, port, token):
        self.folder, self.url, self.token = folder, f"http://127.0.0.1:{port}", token

    def ask(self, path, method="GET"):
        request = urllib.request.Request(f"{self.url}/api/{path}?token={self.token}", method=method)
        with urllib.request.urlopen(request) as reply:
            return json.loads(reply.read() or "null")

    def headers(self):
        with urllib.request.urlopen(f"{self.url}/api/status?token={self.token}") as reply:
            return reply.headers

    @contextmanager
    def notebook(self, browser, *cells, name=None, app="lab", **options):
        """Open a notebook, a new one of these cells unless it is named, and run it."""
        if name is None:
            name = f"{secrets.token_hex(4)}.ipynb"
            notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
            notebook.metadata.kernelspec = {"name": "python3", "language": "python", "display_name": "Python 3"}
            nbformat.write(notebook, self.folder / name)
        with watched_page(browser, (self.url, "blob:"), **options) as page:
            place = f"lab/workspaces/{secrets.token_hex(4)}/tree" if app == "lab" else app
            page.goto(f"{self.url}/{place}/{name}?token={self.token}")
            wait_until_ready(page)
            page.evaluate("void jupyterapp.commands.execute('notebook:run-all-cells')")
            yield page
        for session in self.ask("sessions"):
            self.ask(f"sessions/{session['id']}", "DELETE")


@contextmanager
def jupyterlab(home, command=(sys.executable, "-c", "from workbench.cli import main; main()"), **options):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    lab = Lab(home / "work", port, secrets.token_hex(16))
    settings = home / "settings" / "@jupyterlab"
    for name, content in {
        "apputils-extension/notification": {"fetchNews": "false"},
        "notebook-extension/tracker": {"windowingMode": "none"},
    }.items():
        (settings / name).parent.mkdir(parents=True, exist_ok=True)
        (settings / f"{name}.jupyterlab-settings").write_text(json.dumps(content))
    places = ["JUPYTER_CONFIG", "JUPYTER_DATA", "JUPYTER_RUNTIME", "JUPYTERLAB_WORKSPACES"]
    environment = os.environ | {f"{place}_DIR": str(home / place.lower()) for place in places}
    environment |= {"JUPYTERLAB_SETTINGS_DIR": str(home / "settings"), "JUPYTER_TOKEN": lab.token} | options.pop(
        "env", {}
    )
    flags = ["--no-browser", f"--port={port}", "--LabApp.expose_app_in_browser=True"]
    flags += ["--LabApp.news_url=None", "--LabApp.extension_manager=readonly"]
    flags += ["--JupyterNotebookApp.expose_app_in_browser=True"]
    flags += ["--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate"]
    with (home / "lab.log").open("w") as log:
        server = subprocess.Popen(
            [*command, "lab", lab.folder, *flags], env=environment, stdout=log, stderr=log, **options
        )
    try:
        for _ in range(600):
            assert server.poll() is None, (home / "lab.log").read_text()
            try:
                lab.ask("status")
                break
            except OSError:
                time.sleep(0.2)
        yield lab
    finally:
        server.terminate()
        server.wait(60)


def wait_until_ready(page):
    page.wait_for_function(f"window.{KERNEL}?.status === 'idle'")
    page.wait_for_selector("#jupyterlab-splash", state="detached")


def run_cell(page, source, number=0):
    """Put this into a cell, and run it to its end in the kernel that the page has."""
    page.evaluate(
        """async ([source, number]) => {
            const notebook = jupyterapp.shell.currentWidget.content;
            notebook.widgets[number].model.sharedModel.setSource(source);
            notebook.deselectAll();
            notebook.activeCellIndex = number;
            await jupyterapp.commands.execute("notebook:run-cell");
        }""",
        [source, number],
    )


def run_again(page, source):
    """Run this as the first cell, and return the panel that it shows."""
    run_cell(page, source)
    return Panel(page)


def reloaded(page):
    """Save the notebook, load its page again, and return its panel. The kernel stays."""
    page.evaluate("jupyterapp.shell.currentWidget.context.save()")
    page.reload()
    wait_until_ready(page)
    return Panel(page)


def boxes_of(found):
    """Where each of a locator's elements is in the window."""
    return found.evaluate_all("all => all.map(each => each.getBoundingClientRect())")


class Panel:
    """The panel as a user finds it: by role and by label."""

    def __init__(self, page, nth=0):
        self.page, self.root = page, page.locator(".wb-panel").nth(nth)
        self.status, self.message = self.root.locator(".wb-status"), self.root.locator(".wb-message")
        self.subject = self.root.locator(".wb-subject")
        expect(self.status).to_contain_text("Merge ")

    def click(self, name, nth=0):
        self.root.get_by_role("button", name=name, exact=True).locator("visible=true").nth(nth).click()

    def tab(self, name):
        self.root.get_by_role("tab", name=name, exact=True).click()
        expect(self.root.locator(".wb-view")).to_have_attribute("data-view", name)

    def field(self, label):
        return self.root.get_by_label(label, exact=True).locator("visible=true")

    def fill(self, label, value):
        self.field(label).fill(str(value))
        self.field(label).blur()

    def upload(self, files):
        with self.page.expect_file_chooser() as chooser:
            self.root.locator(".wb-upload").click()
        chooser.value.set_files(files)

    def dimension(self, choice, name):
        """The "Use", "Kind of", "Bound of" or "Threshold of" of a row of the table."""
        return self.field(f"{choice} {name}")

    def choose_path(self, path):
        self.tab("Set up")
        self.click("Path")
        self.fill("File, folder or glob", path)

    def start_from(self, start, path, only_measure=False):
        self.tab("Set up")
        self.click(start)
        self.fill("Folder, file or hub name", path)
        self.field("Only measure it on the data, and train nothing").set_checked(only_measure)
        self.click("Start")

    def measure_on(self, path):
        self.tab("Set up")
        self.fill("Or measure on other files", path)
        self.click("Start")

    def started(self, view="Train"):
        """Wait for the view that Start leads to."""
        expect(self.root.locator(".wb-view")).to_have_attribute("data-view", view)

    def loaded(self):
        self.tab("Set up")
        return self.card("Loaded")

    def open(self, path):
        self.start_from("A model", path, only_measure=True)

    def save(self, folder):
        self.tab("Export")
        self.fill("Folder", folder)
        self.click("Save")
        expect(self.message).to_contain_text("reloaded and checked")

    def scrub(self, step):
        self.field("Timeline").fill(str(step))
        expect(self.status).to_contain_text(f"Merge {step:,} of")

    def card(self, title):
        return self.root.locator(".wb-card:visible").filter(has=self.page.locator(f'.wb-title:text-is("{title}")'))

    def drawn(self, *titles):
        for title in titles:
            expect(self.card(title).locator(".js-plotly-plot:visible .main-svg, .wb-tree").first).to_be_visible()

    def run(self, size):
        self.fill("to size", size)
        self.click("Run")
        expect(self.status).to_contain_text(f"{size:,} tokens")

    def drag(self, slider, share):
        track = self.field(slider)
        box = track.bounding_box()
        track.click(position={"x": share * box["width"], "y": box["height"] / 2})

    def theme(self, name):
        self.page.evaluate(f"jupyterapp.commands.execute('apputils:change-theme', {{theme: 'JupyterLab {name}'}})")
        self.page.wait_for_selector(f"body[data-jp-theme-name='JupyterLab {name}']", state="attached")
        self.page.wait_for_selector("#jupyterlab-splash", state="detached")
