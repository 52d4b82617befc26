"""docs/reference.md, from the docstrings."""

import inspect
import re
from functools import cached_property

INTRODUCTION = """# Reference

Look up any public call here. This page is made from the docstrings, which Shift-Tab shows in a notebook with an example
for each. Names are those of `import workbench as wb`. A member that several classes share is described at the first.
"""
MODULES = ("analysis", "plots")


def prose(docstring):
    """Without its examples, and with its arguments as a list."""
    paragraphs = [each for each in docstring.split("\n\n") if not each.startswith(">>>")]
    return "\n\n".join(map(as_markdown, paragraphs))


def as_markdown(paragraph):
    title, _, body = paragraph.partition("\n")
    if title != "Args:":
        return paragraph
    entries = re.sub(r"\n {8,}", " ", body)
    return re.sub(r"(?m)^ {4}([^:]+):", r"- `\1`:", entries)


def docstring_of(name, value, objects):
    """None for a plain attribute, which its class describes."""
    owner, _, member = name.rpartition(".")
    if owner and owner not in MODULES:
        value = inspect.getattr_static(objects[owner], member, None)
        if isinstance(value, property | cached_property):
            return inspect.getdoc(value)
        value = getattr(objects[owner], member, None)
    return inspect.getdoc(value) if callable(value) else None


def entry(shape, docstring):
    return f"**`{shape}`**\n\n{prose(docstring)}"


def class_section(owner, objects, shapes, described):
    """`described` maps each member's name and docstring to the class that first had them."""
    blocks = [f"## {owner}"]
    docstring = inspect.getdoc(objects[owner])
    blocks.append(entry(shapes[owner], docstring) if owner in shapes else prose(docstring))
    elsewhere = {}
    for name, value in objects.items():
        if not name.startswith(f"{owner}."):
            continue
        member = name.removeprefix(f"{owner}.")
        docstring = docstring_of(name, value, objects)
        home = described.setdefault((member, docstring), owner) if docstring else None
        if home == owner:
            blocks.append(entry(shapes.get(name, name).removeprefix(owner), docstring))
        else:
            elsewhere.setdefault(home, []).append(f"`{member}`")
    for home, members in elsewhere.items():
        label = f"As in [{home}](#{home.lower()})" if home else "Attributes"
        blocks.append(f"{label}: {', '.join(members)}.")
    return blocks


def function_section(title, names, objects, shapes):
    return [f"## {title}", *(entry(shapes.get(name, name), inspect.getdoc(objects[name])) for name in names)]


def reference_page(objects, shapes, commands):
    """`shapes` has the signature of each of the `objects` that is called."""
    top = sorted(name for name in objects if "." not in name and name not in MODULES)
    classes = [name for name in top if inspect.isclass(objects[name])]
    classes.sort(key=lambda name: "Text" not in name and name != "BPETokenizer")
    links = [f"[{title}](#{title.lower()})" for title in ("Functions", *classes, *MODULES, "Commands")]
    blocks = [INTRODUCTION.rstrip(), " · ".join(links)]
    blocks += function_section("Functions", [name for name in top if name not in classes], objects, shapes)
    described = {}
    for owner in classes:
        blocks += class_section(owner, objects, shapes, described)
    for module in MODULES:
        blocks += function_section(module, [name for name in objects if name.startswith(f"{module}.")], objects, shapes)
    blocks += ["## Commands", "`--help` lists each one's flags, with examples."]
    for name, command in commands.items():
        blocks.append(entry(f"bpe-workbench {name}", inspect.cleandoc(command.help).split("\n\n")[0]))
    return "\n\n".join(blocks) + "\n"
