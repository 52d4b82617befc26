"""Reading the folder that FAST's own processor saves: `processor_config.json` and a `tokenizer.json`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from workbench.actions.fast_plus.tokenizer import FastPlusTokenizer
from workbench.actions.processor_folder import CONFIG_FILE
from workbench.files.definitions import parsing, read_json
from workbench.support.messages import ConfigError, warn

_PLACES = ("bpe_tokenizer/tokenizer.json", "tokenizer.json")  # as transformers 5 and 4 save it
_KEYS = {"scale", "min_token", "time_horizon", "action_dim", "auto_map", "processor_class", "vocab_size"}
_PRE_TOKENIZER = {"type": "ByteLevel", "add_prefix_space": False, "use_regex": True}
_UNUSED_STAGES = ("added_tokens", "normalizer")
_UNUSED_IN_MODEL = ("dropout", "unk_token", "continuing_subword_prefix", "end_of_word_suffix", "ignore_merges")


def read(folder: Path) -> FastPlusTokenizer:
    config = read_json(folder / CONFIG_FILE)
    if unknown := sorted(config.keys() - _KEYS):
        warn(f"{folder / CONFIG_FILE} has {', '.join(unknown)}, which FAST's own code lacks, and which are not applied")
    paths = [folder / place for place in _PLACES if (folder / place).is_file()]
    if not paths:
        raise FileNotFoundError(f"{folder} has FAST's {CONFIG_FILE}, but neither {' nor '.join(_PLACES)}")
    with parsing(paths[0]):
        alphabet, merges = alphabet_and_merges(read_json(paths[0]))
    with parsing(folder / CONFIG_FILE):
        shape = {name: config.get(name) for name in ("time_horizon", "action_dim")}
        return FastPlusTokenizer(alphabet, merges, scale=config["scale"], min_token=config["min_token"], **shape)


def alphabet_and_merges(described: Mapping[str, Any]) -> tuple[list[str], list[list[int]]]:
    """Take the contents of a `tokenizer.json`. Refuse any stage that FAST's fitting does not make."""
    model = described["model"]
    pre_tokenizer = {"use_regex": True} | (described.get("pre_tokenizer") or {})
    strays = [name for name in _UNUSED_STAGES if described.get(name)]
    strays += [name for name in _UNUSED_IN_MODEL if model.get(name)]
    strays += [f"pre_tokenizer.{key}" for key, value in _PRE_TOKENIZER.items() if pre_tokenizer.get(key) != value]
    strays += ["post_processor"] if (described.get("post_processor") or {}).get("special_tokens") else []
    if strays:
        raise ConfigError(f"it is not as FAST's code fits one, in {', '.join(strays)}; its ids would be others")

    ids = model["vocab"]
    pairs = [merge.split(" ") if isinstance(merge, str) else merge for merge in model["merges"]]
    tokens = sorted(ids, key=ids.__getitem__)
    n_atoms = len(tokens) - len(pairs)
    if [ids[token] for token in tokens] != list(range(len(tokens))) or tokens[n_atoms:] != list(map("".join, pairs)):
        raise ConfigError("its ids are not an alphabet and then one token for each merge, as FAST's code gives them")
    return tokens[:n_atoms], [[int(ids[left]), int(ids[right])] for left, right in pairs]
