"""The settings of a BPE run, checked, as its file states them."""

from typing import Any

from workbench.core.run import Settings
from workbench.support.checks import one_of, whole_number
from workbench.support.limits import MAX_COUNT, MAX_VOCAB_ATOMS, MAX_VOCAB_SIZE
from workbench.text.pieces.mixing import checked_by_group, checked_number

TIES = ("lowest-ids", "huggingface", "greatest-bytes")
_MAX_TEMPERATURE = 10

PARALLEL = "parallel"
"""The `balance` of a run that is judged by a parallel corpus."""


def checked_settings(
    ties: str = "lowest-ids",
    min_frequency: int | None = None,
    max_token_bytes: int | None = None,
    *,
    weights: object = None,
    temperature: object = None,
    balance: object = None,
    superwords_from: object = None,
    superwords_sample: object = None,
) -> Settings:
    """The later ones are left out unless they are given, so that the first release can resume a plain run."""
    if max_token_bytes is not None:
        max_token_bytes = whole_number("max_token_bytes", max_token_bytes, 1, MAX_VOCAB_ATOMS)
    if min_frequency is not None:
        min_frequency = whole_number("min_frequency", min_frequency, 0, MAX_COUNT)
    settings: dict[str, Any] = {
        "ties": one_of("ties", ties, TIES),
        "min_frequency": min_frequency,
        "max_token_bytes": max_token_bytes,
    }
    if weights is not None:
        settings["weights"] = checked_by_group("weights", weights, allows_zero=True)
    if temperature is not None:
        settings["temperature"] = checked_number("temperature", temperature, allows_zero=True)
        whole_number("temperature, an exponent,", int(settings["temperature"]), 0, _MAX_TEMPERATURE)
    if balance is not None:
        if is_mixed(settings):
            raise ValueError("balance lets each group choose by its own counts, so it takes no weights or temperature")
        settings["balance"] = (
            balance if balance == PARALLEL else checked_by_group("balance", balance, allows_zero=False)
        )
    if superwords_from is not None:
        settings["superwords_from"] = whole_number("superwords_from", superwords_from, 0, MAX_VOCAB_SIZE)
    if superwords_sample is not None:
        if superwords_from is None:
            raise ValueError("superwords_sample is for the second phase, so it needs superwords_from")
        settings["superwords_sample"] = whole_number("superwords_sample, in bytes,", superwords_sample, 1, MAX_COUNT)
    return settings


def is_mixed(settings: Settings) -> bool:
    return "weights" in settings or "temperature" in settings


def needs_groups(settings: Settings) -> bool:
    return is_mixed(settings) or "balance" in settings
