"""What the older formats of `workbench.json` left unsaid about a text tokenizer, or said otherwise."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from workbench.core.saved_form import SavedForm
from workbench.support.arrays import joined
from workbench.support.checks import whole_number
from workbench.support.limits import MAX_COUNT
from workbench.text.counts.piece_counts import PieceCounts
from workbench.text.definition import wrapping_in_roles
from workbench.text.pipeline.pipeline import Pipeline
from workbench.text.saved_form import restore_pipeline
from workbench.text.vocabulary import BYTES

_UNEDITED: dict[str, Any] = {"retired": [], "former_names": {}}
_LONGEST_MATCH_DEFAULTS = {"split": None}
_BPE_DEFAULTS: dict[str, Any] = {"alphabet": BYTES.to_json(), "atoms": None, "scores": []}
_DIGITS_IN_THREES = r"\p{N}{1,3}"


def upgrade(saved: SavedForm) -> SavedForm:
    """Return the saved form as the newest format has it."""
    defaults = _LONGEST_MATCH_DEFAULTS if saved.details["scheme"] == "longest_match" else _BPE_DEFAULTS
    details = _UNEDITED | defaults | saved.details
    if "template" not in details:
        details |= _presumed_template(details)
    if "trailing" not in details:
        details["trailing"] = _presumed_trailing(details)
    if details["run"] is not None and "kept" in details["run"]:
        details["run"] = details["run"] | {"kept": _upgraded_extras(details["run"]["kept"])}
    return SavedForm(saved.merges, details)


def _presumed_template(details: Mapping[str, Any]) -> dict[str, Any]:
    """Return the template and roles of a file that states no template. It wrapped each text in any BOS and EOS."""
    pipeline = restore_pipeline(details)
    if pipeline.role("bos") is None and pipeline.role("eos") is None:
        return {"template": None}
    stated = wrapping_in_roles(pipeline).to_json()
    return {"template": stated["template"], "roles": stated["roles"]}


def _presumed_trailing(details: Mapping[str, Any]) -> list[str]:
    """List the special tokens that follow the last token at every step. In a run from atoms, all above 0 did."""
    run = details["run"]
    if run is None or run["settings"].get("extends"):
        return []
    n_tokens = details["bins"][0] + len(details["counts"]) - len(details["characters"])
    first_id = n_tokens if details["ids"] is None else max(details["ids"]) + 1
    ids = {entry["text"]: entry["id"] for entry in details["special_tokens"] if entry["id"] > 0}
    return list(ids) if list(ids.values()) == list(range(first_id, first_id + len(ids))) else []


def _upgraded_extras(saved: Mapping[str, Any]) -> dict[str, Any]:
    """Upgrade what a run stores for superwords and for balance.

    Format 2 holds the pieces of a parallel text, where later ones hold a fingerprint. They become counts, as in a run
    that was never saved, so that such a run resumes without being given that text.
    """
    extras = dict(saved)
    if "first_split" in extras:
        extras.setdefault("digits", _DIGITS_IN_THREES)
    if "parallel" in extras:
        is_training_text = extras["parallel"][0] is None
        extras["parallel"] = [None if is_training_text else _counted_groups(phase) for phase in extras["parallel"]]
    return extras


def _counted_groups(phase: object) -> object:
    return {name: _piece_counts(pieces) for name, pieces in phase.items()} if isinstance(phase, Mapping) else phase


def _piece_counts(saved: Mapping[str, Any]) -> PieceCounts:
    counts = [whole_number("a parallel piece's count", count, 1, MAX_COUNT) for count in saved.values()]
    data, ends = joined([piece.encode() for piece in saved])
    n_bytes = sum(len(piece.encode()) * count for piece, count in saved.items())
    return PieceCounts(data, ends, np.array(counts, np.int64), Pipeline.of(None), n_bytes)
