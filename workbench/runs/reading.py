from typing import Any

from workbench.parameters import load_counts, load_data
from workbench.schemes import scheme_named


def load_corpus(sources: list[str], scheme: str, **options: Any) -> Any:  # TEMPORARY
    counts = load_counts(sources) if scheme_named(scheme).domain == "text" else None
    return load_data(scheme_named(scheme), {"corpus": sources, **options}) if counts is None else counts
