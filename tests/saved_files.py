"""Whether a tokenizer that an earlier release saved is still whole when it is saved again."""

import json


def lost(old, new, place=""):
    """The places where the new details do not say what the old ones said."""
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return [] if old == new else [place]
    missing = [f"{place}/{key}" for key in old if key not in new]
    return missing + [each for key in old if key in new for each in lost(old[key], new[key], f"{place}/{key}")]


def assert_nothing_lost(old_folder, new_folder):
    """`bpe.json` has the same bytes. `workbench.json` may have a newer format, which may say more but not less."""
    merges = (old_folder / "bpe.json").read_bytes().replace(b"\r\n", b"\n")
    assert (new_folder / "bpe.json").read_bytes() == merges
    old, new = (json.loads((folder / "workbench.json").read_bytes()) for folder in (old_folder, new_folder))
    assert set(lost(old, new)) <= {"/format_version"}
