"""A text's stages, several tokenizers on one text, and a chunk of an episode, as HTML for Try."""

import html
from collections.abc import Mapping
from typing import TYPE_CHECKING

from workbench import analysis
from workbench.analysis.actions import EncodedChunk
from workbench.analysis.encodings import drawn_tokens
from workbench.core.tokenizer import Tokenizer, Tokens
from workbench.panel.elements import labelled, note, preformatted
from workbench.support.arrays import Array
from workbench.support.chips import chips_html
from workbench.support.visible import visible

if TYPE_CHECKING:
    from workbench import ActionTokenizer
    from workbench.text.tokenizer import TextTokenizer

_UNCHANGED = '<span class="wb-note">unchanged</span>'


def pipeline_html(tokenizer: "TextTokenizer", sample: str, tokens: Tokens, marked: int | None) -> str:
    """Added tokens and decoding get a row only where they do something to this text."""
    table = analysis.stages(tokenizer, sample).set_index("stage")
    rules = table["rule"]
    outputs = table["output"]
    cut = outputs["added tokens"]
    normalized = outputs["normalizer"]
    rows = []
    if len(cut) > 1:
        rows.append(("Added tokens", rules["added tokens"], chips_html(cut)))
    rows += [
        ("Normalized", rules["normalizer"], _UNCHANGED if normalized == cut else _text_html("".join(normalized))),
        ("Pieces", rules["split"], chips_html(outputs["split"])),
        ("Merges", rules["merges"], chips_html(tokens, tokens.ids, marked=[marked], with_ids=True)),
        ("Template", rules["template"], _template_html(tokenizer, len(tokens))),
    ]
    decoded = "".join(outputs["decoder"])
    if decoded != sample:
        rows.append(("Decoded", "differs from your text", _text_html(decoded)))
    return labelled(rows)


def dropout_html(tokenizer: Tokenizer, sample: str, dropout: float, seed: int) -> str:
    """Show one draw of dropout. It is the library's, so `encode` gives the same ids for the same seed."""
    if not dropout:
        return ""
    drawn = drawn_tokens(tokenizer, sample, dropout, seed)
    rule = f"{len(drawn):,} tokens, with dropout={dropout:g}, seed={seed}"
    return labelled([("Dropout", rule, chips_html(drawn, drawn.ids, with_ids=True))])


def side_by_side_html(tokenizers: Mapping[str, Tokenizer], sample: str, buttons: Mapping[str, str]) -> str:
    """Draw a row for each tokenizer, with any of the `buttons` that has its name."""
    table = analysis.side_by_side(tokenizers, sample)
    rows = []
    for name in tokenizers:
        own = table[table["name"] == name].reset_index()
        differing = set(own.index[own["differs"].astype(bool)])
        chips = chips_html(own["token"].tolist(), own["id"].tolist(), marked_places=differing)
        if name in buttons:
            chips = f'<span style="float:right">{buttons[name]}</span>{chips}'
        rows.append((name, f"{len(own):,} tokens, {len(differing):,} marked", chips))
    if len(tokenizers) == 1:
        return labelled(rows) + note("Add another tokenizer, or keep a step under Compare, to see where they differ.")
    return labelled(rows) + note("A token is marked unless all have the same one in that place.")


def chunk_html(tokenizer: "ActionTokenizer", episode: Array, chunk: EncodedChunk) -> str:
    """Show all that `encode` is given for a chunk."""
    steps = chunk.steps
    remarks = [f"Steps {steps[0]:,}–{steps[-1]:,}"]
    horizon = tokenizer.quantizer.horizon
    if horizon is None:
        remarks.append("the whole episode, as the tokenizer has no horizon")
    elif len(steps) < horizon:
        remarks.append(f"filled up to {horizon} steps with the last action")
    n_clipped = analysis.errors(tokenizer, [episode])["n_clipped"].sum()
    if n_clipped:
        remarks.append(f"in this episode, {n_clipped:,} cells are {tokenizer.quantizer.clipping}")
    start = ("Start", "", note("not needed"))
    if tokenizer.quantizer.needs_start:
        start = ("Start", f"the action at step {max(steps.start - 1, 0):,}", preformatted(chunk.start.tolist()))
    return labelled([("Chunk", "", note("; ".join(remarks))), start])


def _text_html(content: str) -> str:
    return f'<code class="wb-spelled" dir="auto">{html.escape(visible(content, len(content)))}</code>'


def _template_html(tokenizer: "TextTokenizer", n_tokens: int) -> str:
    head, tail = tokenizer.encoder.definition.wrapping_ids
    if not head and not tail:
        return _UNCHANGED
    before, after = (chips_html(tokenizer.vocabulary.labels(ids), ids, with_ids=True) for ids in (head, tail))
    return f'<div class="wb-template">{before}{note(f"the {n_tokens:,} above")}{after}</div>'
