"""Opening a checkpoint's policy and pipelines on one tokenizer, and holding them to what its weights have learned."""

import importlib
import json
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from workbench.lerobot.sides import NAME, STEP, identity

_CONFIG_FILE, _PIPELINE_FILE = "config.json", "policy_preprocessor.json"
_HUB_FILES = [_CONFIG_FILE, _PIPELINE_FILE, "action_tokenizer/*"]
_HUB_OPTIONS = ("cache_dir", "force_download", "local_files_only", "revision", "token")


class Learned(NamedTuple):
    """What a checkpoint's weights were trained on. Its preprocessor is the record of that."""

    name: str  # the tokenizer that its configuration names, which LeRobot may never have trained on
    tokenizer: str  # the checkpoint's copy of the one that it did train on, or that one's name if it has no copy
    settings: dict[str, int]  # those that decide what an id means


def _learned_by(checkpoint: object, **options: Any) -> Learned | None:
    """Read a folder, or fetch the few files that it takes from the hub. Bare weights record nothing."""
    folder = Path(str(checkpoint)).absolute()
    if not folder.is_dir():
        from huggingface_hub import snapshot_download

        given = {name: options[name] for name in _HUB_OPTIONS if name in options}
        folder = Path(snapshot_download(str(checkpoint), allow_patterns=_HUB_FILES, **given))
    if not (folder / _CONFIG_FILE).is_file() or not (folder / _PIPELINE_FILE).is_file():
        return None
    config, pipeline = (json.loads((folder / name).read_bytes()) for name in (_CONFIG_FILE, _PIPELINE_FILE))
    for step in pipeline["steps"]:
        if step.get("registry_name") == STEP and NAME in step["config"]:
            own = step["config"]
            tokenizer = str(folder / own[NAME]) if NAME in step.get("artifacts", ()) else own[NAME]
            stated = {"fast_skip_tokens": own.get("fast_skip_tokens"), "chunk_size": config.get("chunk_size")}
            return Learned(
                config.get(NAME), tokenizer, {name: each for name, each in stated.items() if each is not None}
            )
    return None


def _tokenizer_for(config: Any, learned: Learned | None) -> str:
    """The name that a checkpoint stores stands for what it learned, whatever has become of that folder since."""
    name = config.action_tokenizer_name
    return learned.tokenizer if learned and name == learned.name and not _is_named_anew() else name


def _is_named_anew() -> bool:
    """Tell whether the command or its YAML file names a tokenizer. A resumed run may only be repeating its flags."""
    parser = importlib.import_module("lerobot.configs.parser")
    named = parser.parse_arg(f"policy.{NAME}") or parser.parse_arg(NAME, parser.get_yaml_overrides("policy"))
    return bool(named) and parser.parse_arg("resume") not in ("true", "True")


def open_policy(original: Callable[..., Any], kind: type, pretrained_name_or_path: object, **kwargs: Any) -> Any:
    """Hand the constructor what was learned. An adapter's weights are opened over those of its base."""
    config = kwargs.get("config")
    if config and config.use_peft and config.pretrained_path:
        learned = _learned_by(config.pretrained_path, revision=config.pretrained_revision)
    else:
        learned = _learned_by(pretrained_name_or_path, **kwargs)
    return original(kind, pretrained_name_or_path, learned=learned, **kwargs)


def make_policy(original: Callable[..., None], policy: Any, config: Any, **kwargs: Any) -> None:
    """A run that resumes from sharded weights makes its policy without opening them, and only names their folder."""
    if "learned" not in kwargs and config.pretrained_path and Path(config.pretrained_path).is_dir():
        kwargs["learned"] = _learned_by(config.pretrained_path)
    learned = kwargs.pop("learned", None)
    name = config.action_tokenizer_name
    config.action_tokenizer_name = source = _tokenizer_for(config, learned)
    try:
        original(policy, config, **kwargs)
    finally:
        config.action_tokenizer_name = name  # Later checkpoints store this, and must not depend on the earlier one.
    policy.learned, policy.tokenizer_source = learned, source


def open_pipelines(original: Callable[..., Any], config: Any, pretrained_path: object, **kwargs: Any) -> Any:
    """LeRobot takes the step's settings from the checkpoint, whatever the policy's configuration says."""
    ours = {
        NAME: _tokenizer_for(config, _learned_by(pretrained_path, **kwargs)),
        "max_action_tokens": config.max_action_tokens,
        "fast_skip_tokens": config.fast_skip_tokens,
    }
    overrides = dict(kwargs.pop("preprocessor_overrides", None) or {})
    overrides[STEP] = ours | overrides.get(STEP, {})
    before, after = original(config, pretrained_path, preprocessor_overrides=overrides, **kwargs)
    (step,) = (each for each in before.steps if hasattr(each, "action_tokenizer"))
    step.reach = None if config.use_relative_actions else _reach(before.steps)  # Its statistics may be of either kind.
    return before, after


def _reach(steps: list[Any]) -> float | None:
    """Return how far from zero the dataset's actions lie once they are normalised, if its statistics say."""
    import torch

    lerobot = importlib.import_module("lerobot.processor")
    for step in steps:
        stats = step.stats.get("action", {}) if isinstance(step, lerobot.NormalizerProcessorStep) else {}
        if "min" in stats and "max" in stats:
            extremes = torch.stack([torch.as_tensor(stats[end], dtype=torch.float32).cpu() for end in ("min", "max")])
            return float(step._normalize_action(extremes, inverse=False).abs().max())  # noqa: SLF001
    return None


def check_has_learned(policy: Any) -> None:
    """Refuse to act on ids that mean something else than the weights have learned. Training settles that anew."""
    if not (learned := getattr(policy, "learned", None)):
        return
    for name, value in learned.settings.items():
        if getattr(policy.config, name) != value:
            raise ValueError(
                f"the checkpoint was trained with {name}={value}, not {getattr(policy.config, name)}. "
                f"Pass --policy.{name}={value}, or fine-tune it first"
            )
    if policy.tokenizer_source != learned.tokenizer:
        from transformers import AutoProcessor

        known = named = identity(policy.action_tokenizer)
        with suppress(OSError):  # Without a copy, the folder may have moved to the very place that is now named.
            trusts = policy.config.trust_remote_code
            known = identity(AutoProcessor.from_pretrained(learned.tokenizer, trust_remote_code=trusts))
        if known != named:
            raise ValueError(
                f"the checkpoint was trained on {known}, but {policy.tokenizer_source} holds {named}. "
                f"Leave --policy.{NAME} out to use the checkpoint's own, or fine-tune it first"
            )
    policy.learned = None
