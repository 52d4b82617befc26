"""Time the panel in JupyterLab and Chromium, from a click to the painted page, and print a Markdown table.

    .venv/bin/python tests/benchmarks/panel.py CORPUS.txt [--vocab-size 32768] [--clicks 15]

The page's own clock runs from the click until the frame has been painted that has the new step's headline, candidates,
sample and tree. The curves of the whole run are drawn afterwards, and are not waited for.

On a busy machine, go by the CPU time. It is counted over all threads of the kernel, the server and the page, which
partly run side by side, and it includes some of this script's own traffic.
"""

import argparse
import statistics
import sys
import tempfile
from pathlib import Path

import psutil

sys.path.insert(0, str(Path(__file__).parents[1]))
from browser.lab import Panel, chromium, jupyterlab

CELL = """\
import workbench as wb
panel = wb.Workbench(wb.load_text({path!r}))
panel.trainer.train({vocab_size})
panel.refresh()
panel"""

# Clicks a button, or else moves the timeline, and gives the milliseconds until the step `by` steps on was painted.
CLICK = """([label, by]) => new Promise((resolve) => {
    const panel = document.querySelector(".wb-panel");
    const timeline = panel.querySelector("input[type=range]");
    const step = timeline.valueAsNumber + by;
    const candidates = panel.querySelector(".wb-candidates").parentElement;
    const before = candidates.innerHTML;
    const isShown = () => panel.querySelector(".wb-status").textContent.includes(`${step.toLocaleString("en")} of`)
        && candidates.innerHTML !== before && !candidates.dataset.outdated
        && panel.querySelector(".wb-tree small").textContent.startsWith(`#${step} `);
    const finish = () => resolve(performance.now() - started);
    const changes = new MutationObserver(() => {
        if (!isShown()) return;
        changes.disconnect();
        requestAnimationFrame(() => scheduler.postTask(finish, { priority: "user-blocking" }));
    });
    changes.observe(panel, { subtree: true, childList: true, attributes: true });
    const started = performance.now();
    if (label) {
        [...panel.querySelectorAll("button")].find((button) => button.textContent === label).click();
    } else {
        timeline.value = step;
        timeline.dispatchEvent(new Event("input", { bubbles: true }));
    }
})"""

MOVES = {"Step": ("Step", 1), "Back": ("Back", -1), "Timeline, 100 back": ("", -100), "×100, replayed": ("×100", 100)}
PARTS = {"Kernel": "ipykernel", "Server": "workbench.cli", "Page": "--type=renderer"}  # by a word of their commands
IDLE_MILLISECONDS = 500
IDLE_CPU_MILLISECONDS = 30


def processes_with(word):
    children = psutil.Process().children(recursive=True)
    return [each for each in children if word in " ".join(each.as_dict(["cmdline"])["cmdline"] or [])]


def cpu_milliseconds(parts):
    return [1000 * sum(sum(each.cpu_times()[:2]) for each in processes) for processes in parts]


def wait_until_idle(page, parts):
    while True:
        before = sum(cpu_milliseconds(parts))
        page.wait_for_timeout(IDLE_MILLISECONDS)
        if sum(cpu_milliseconds(parts)) - before < IDLE_CPU_MILLISECONDS:
            return


def time_click(page, move, parts):
    wait_until_idle(page, parts)
    before = cpu_milliseconds(parts)
    elapsed = page.evaluate(CLICK, move)
    return elapsed, *(now - then for now, then in zip(cpu_milliseconds(parts), before, strict=True))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--vocab-size", type=int, default=32768)
    parser.add_argument("--clicks", type=int, default=15)
    options = parser.parse_args()
    cell = CELL.format(path=str(options.corpus.absolute()), vocab_size=options.vocab_size)
    with (
        tempfile.TemporaryDirectory() as home,
        jupyterlab(Path(home)) as lab,
        chromium() as browser,
        lab.notebook(browser, cell, viewport={"width": 1280, "height": 900}) as page,
    ):
        page.wait_for_selector(".wb-panel", timeout=0)
        Panel(page).drawn("Latest token", "Compression")
        parts = [processes_with(word) for word in PARTS.values()]
        print(f"| Click | Median | Fastest | Slowest | {' | '.join(f'{name} CPU, mean' for name in PARTS)} |")
        print("|---" * (4 + len(PARTS)) + "|")
        for name, move in MOVES.items():
            times, *cpu = zip(*(time_click(page, move, parts) for _ in range(options.clicks)), strict=True)
            figures = [statistics.median(times), min(times), max(times), *map(statistics.mean, cpu)]
            print(f"| {name} | {' | '.join(f'{each:.0f} ms' for each in figures)} |", flush=True)


if __name__ == "__main__":
    main()
