"""The public surface. A line of api.txt may be added, or gain an optional argument; none may be lost."""

import inspect
import subprocess
import sys
from pathlib import Path

import papermill

import workbench as wb
from workbench.cli import main


def call_shape(name, function):
    signature = inspect.signature(function)
    bare = [each.replace(annotation=each.empty) for each in signature.parameters.values() if each.name != "self"]
    return f"{name}{inspect.Signature(bare)}"


def members(name, value):
    """Of a class or an instance, less what ipywidgets and the standard library give it."""
    kind = value if inspect.isclass(value) else type(value)
    own = {member for base in kind.__mro__ if base.__module__.startswith("workbench") for member in vars(base)}
    for member in sorted(own | set(getattr(value, "__dict__", ()))):
        if not member.startswith("_"):
            found = getattr(value, member)
            yield (
                call_shape(f"{name}.{member}", found)
                if inspect.isroutine(found) and callable(found)
                else f"{name}.{member}"
            )


def surface():
    text, episodes = wb.TextCorpus(["some text"]), wb.load_actions([[[0.0], [1.0], [3.0]]])
    trainers = [wb.make_trainer(text, scheme) for scheme in ("byte", "longest_match")]
    trainers += [wb.make_trainer(episodes, scheme) for scheme in ("set_bpe", "fast")]
    trainers += [kind([[[0]]], bins=[1]) for kind in (wb.SetBPETrainer, wb.FlatBPETrainer)]
    made = [text, episodes, wb.count_pieces(text), wb.ByteTokenizer(), wb.ByteTokenizer().tokenize(""), *trainers]
    made += [trainer.tokenizer() for trainer in trainers] + [trainer.quantizer for trainer in trainers[2:4]]
    lines = [line for each in made for line in members(type(each).__name__, each)]
    for prefix, module in {"": wb, "analysis.": wb.analysis, "plots.": wb.plots}.items():
        for name in module.__all__:
            value = getattr(module, name)
            is_opaque = inspect.ismodule(value) or name in (
                "ConfigError",
                "Tokenizer",
                "Trainer",
                "Episodes",
                "PieceCounts",
            )
            lines.append(prefix + name if is_opaque else call_shape(prefix + name, value))
    lines += [line for name in ("Merge", "Report", "Workbench") for line in members(name, getattr(wb, name))]
    lines += [
        f"bpe-workbench {name} {each.opts[0]}" for name, command in main.commands.items() for each in command.params
    ]
    for path in (Path(__file__).parents[1] / "notebooks" / "reports").glob("*.ipynb"):
        lines += [f"reports/{path.name} {name}" for name in papermill.inspect_notebook(path) if name != "_declared"]
    return sorted(set(lines))


def test_the_public_surface_is_pinned():
    assert surface() == Path(__file__).with_name("api.txt").read_text().splitlines()


def test_importing_loads_nothing_heavy():
    code = "import sys, workbench.cli; print({'numba', 'numpy', 'pandas', 'plotly', 'ipywidgets'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
