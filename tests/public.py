"""What is public. `python tests/public.py` writes it to api.txt, and its docstrings to docs/reference.md."""

import inspect
from pathlib import Path

import papermill
from reference_page import reference_page

import workbench as wb
from workbench.cli import main

PINNED = Path(__file__).with_name("api.txt")
REFERENCE = Path(__file__).parents[1] / "docs" / "reference.md"

# Members through which the library's layers reach inner objects. They are not public.
INNER = {
    "check_format",
    "domain",
    "encoder",
    "export_options",
    "held_out_by",
    "run",
    "run_history",
    "take_steps",
    "vocabulary",
}
INNER_OF = {
    "FastPlusTokenizer": {"stand_in", "with_shape"},
    "PieceCounts": {"counts", "data", "ends", "n_special", "pipeline"},
    "TextCorpus": {
        *("edition", "fragments", "fragments_of", "group", "has_group_column", "is_read_once", "n_words"),
        *("parallel_groups", "shards", "sides", "sieves", "size", "sources"),
    },
}
# Classes that users get from calls, and never construct.
OPAQUE = {
    "ActionTrainer",
    "BPETokenizer",
    "ConfigError",
    "Episodes",
    "LongestMatchTokenizer",
    "PieceCounts",
    "SharedTokenizer",
    "SharedTrainer",
    "Tokenizer",
    "Tokens",
    "Trainer",
}


def call_shape(name, function):
    signature = inspect.signature(function)
    bare = [each.replace(annotation=each.empty) for each in signature.parameters.values() if each.name != "self"]
    return f"{name}{inspect.Signature(bare)}"


def members(name, value):
    """Of a class or an instance, less what ipywidgets and the standard library give it."""
    kind = value if inspect.isclass(value) else type(value)
    own = {member for base in kind.__mro__ if base.__module__.startswith("workbench") for member in vars(base)}
    for member in sorted((own | set(getattr(value, "__dict__", ()))) & set(dir(value))):
        if not member.startswith("_") and member not in INNER | INNER_OF.get(name, set()):
            yield f"{name}.{member}", getattr(value, member)


def public_objects():
    """Every public name and member, by the name that api.txt gives it."""
    text = wb.TextCorpus(["some text"])
    episodes = wb.load_actions([[[0.0], [1.0], [3.0]]])
    action_trainers = [wb.make_trainer(episodes, scheme) for scheme in ("set_bpe", "fast", "tube")]
    trainers = [wb.make_trainer(text, scheme) for scheme in ("byte", "longest_match")]
    trainers += [*action_trainers, *(kind([[[0]]], bins=[1]) for kind in (wb.SetBPETrainer, wb.FlatBPETrainer))]
    trainers.append(wb.make_trainer({"arm": episodes}, "tube"))
    made = [text, episodes, wb.count_pieces(text), wb.ByteTokenizer(), wb.ByteTokenizer().tokenize(""), *trainers]
    made += [trainer.tokenizer() for trainer in trainers]
    made += [trainer.quantizer for trainer in action_trainers]
    made.append(wb.ActionProcessor(wb.make_trainer(episodes, "tube", needs_start=False).tokenizer()))
    made.append(wb.FastPlusTokenizer("a", [], scale=1, min_token=0))
    found = {}
    for each in made:
        found.update(members(type(each).__name__, each))
    for name in ("Merge", "Report", "Workbench"):
        found.update(members(name, getattr(wb, name)))
    for prefix, module in {"": wb, "analysis.": wb.analysis, "plots.": wb.plots}.items():
        found.update({prefix + name: getattr(module, name) for name in module.__all__})
    return found


def is_call(name, value):
    is_constructor = inspect.isclass(value) and "." not in name and name not in OPAQUE
    return is_constructor or (inspect.isroutine(value) and callable(value))


def surface():
    lines = [call_shape(name, value) if is_call(name, value) else name for name, value in public_objects().items()]
    for name, command in main.commands.items():
        lines += [f"bpe-workbench {name} {each.opts[0]}" for each in command.params]
    for path in (Path(__file__).parents[1] / "notebooks" / "reports").glob("*.ipynb"):
        lines += [f"reports/{path.name} {name}" for name in papermill.inspect_notebook(path)]
    return sorted(set(lines))


def reference():
    objects = public_objects()
    shapes = {name: call_shape(name, value) for name, value in objects.items() if is_call(name, value)}
    return reference_page(objects, shapes, main.commands)


if __name__ == "__main__":
    PINNED.write_text("\n".join(surface()) + "\n", "utf-8")
    REFERENCE.write_text(reference(), "utf-8")
