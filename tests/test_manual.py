"""The manual's examples run, and its links lead somewhere."""

import re
from contextlib import nullcontext
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
WARNINGS = {  # those that a page's examples are meant to show
    "README.md": "this vocabulary lacks 21 bytes",
    "actioncodec2.md": "ActionCodec2 starts every chunk at zero",
    "formats.md": "export has no place for",
    "models.md": "this vocabulary lacks 21 bytes",
    "policies.md": "hold still after what decodes",
    "recipes.md": "export has no place for the split",
}


def examples(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch, request, require_module):
    if page.name in ("models.md", "policies.md", "recipes.md"):
        require_module("torch")
    if page.name == "models.md":
        request.getfixturevalue("hub_folder")("HuggingFaceTB/SmolLM2-135M-Instruct", "model.safetensors")
    if page.name == "README.md":
        request.getfixturevalue("hub_folder")("HuggingFaceTB/SmolLM2-135M-Instruct")
    monkeypatch.chdir(tmp_path)
    scope = {}
    with pytest.warns(UserWarning, match=WARNINGS[page.name]) if page.name in WARNINGS else nullcontext():
        for example in examples(page):
            exec(compile(example, page.name, "exec"), scope)
    assert "wb" in scope
    if page.name == "README.md":
        from transformers import AutoTokenizer

        assert AutoTokenizer.from_pretrained("tokenizer-hf").eos_token == "<|endoftext|>"


def test_the_example_of_fast_plus_runs_on_the_released_files(fast_plus_folder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "fast-plus").symlink_to(fast_plus_folder)
    (example,) = re.findall(
        r"^```py\n(.*?)^```", (ROOT / "docs/fast-plus.md").read_text("utf-8"), re.MULTILINE | re.DOTALL
    )
    scope = {}
    exec(example, scope)
    assert scope["tokenizer"].vocab_size == 2048


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def leads_somewhere(page, link):
    file, _, anchor = link.partition("#")
    target = page.parent / file if file else page
    return target.exists() and (not anchor or anchor in anchors(target))


def test_links_lead_to_files_and_headings():
    links = [
        (page, link)
        for page in [*PAGES, ROOT / "CHANGELOG.md"]
        for link in re.findall(r"\]\((?!https?:)([^) ]+)\)", page.read_text("utf-8"))
    ]
    assert links
    assert [(page.name, link) for page, link in links if not leads_somewhere(page, link)] == []


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text("utf-8")
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []
