"""Sparing a process that is all ours, as a command's is, work that it does not need. The library never does this."""

import atexit
import gc
import os
import sys

_OBJECTS_PER_COLLECTION = 20_000


def trim_process() -> None:
    """Call this before the heavy imports. It saves a command a third of a second, and a report two."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # Its threads spin as they start, and we give them no work.
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    atexit.register(gc.freeze)  # The last collection would go over every module.
    # jsonschema does without this parser, which takes a second to import. No notebook has an IRI to check.
    sys.modules.setdefault("rfc3987_syntax", None)  # type: ignore[arg-type]
