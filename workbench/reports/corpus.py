"""The data that a report's parameters name: files or a sample, of text, one robot or several."""

from collections.abc import Mapping
from typing import Any

import workbench
from workbench.analysis.domains import Corpus, domain_of, has_episodes
from workbench.analysis.holding_out import held_out_share
from workbench.runs import robots

_DEFAULT_SAMPLES = {"text": "prose", "actions": "actions"}


def load_one(domain: str, given: Mapping[str, Any], reading: Mapping[str, Any]) -> Any:
    """`given` may have `corpus`, or `sample`."""
    if "corpus" in given:
        if "sample" in given:
            raise ValueError("both a corpus and a sample are named; give one of them")
        load = workbench.load_text if domain == "text" else workbench.load_actions
        return load(given["corpus"], **reading)
    name = given.get("sample", _DEFAULT_SAMPLES[domain])
    sample = workbench.load_sample(name)
    if domain_of(sample) != domain:
        raise ValueError(f"the sample {name} holds {domain_of(sample)}, but the scheme is for {domain}")
    if reading:
        raise ValueError(f"a sample is not read from your files; leave out {', '.join(reading)}, or give a corpus")
    return sample


def load_several(given: Mapping[str, Any], reading: Mapping[str, Any]) -> tuple[dict[str, Any], robots.ByRobot]:
    """The recordings and each robot's own settings. The sample is an arm, and a gantry that has its x, y and z."""
    entries = given.get("robot_setting", ())
    if "corpus" in given and "sample" not in given:
        sources = robots.robot_sources(given["corpus"])
        own = robots.own_settings(entries, sources)
        return robots.load_robots(sources, reading, own), own
    arm = load_one("actions", given, reading)
    gantry = workbench.Episodes([episode[:, :3] for episode in arm], arm.fps, arm.names[:3])
    recordings = {"arm": arm, "gantry": gantry}
    return recordings, robots.own_settings(entries, recordings)


def described_part(training: Corpus, held_out: Any) -> str:
    """As the split turned out."""
    if has_episodes(held_out):
        return f"{len(held_out):,} of the episodes, held out"
    if isinstance(held_out, Mapping):
        return "these episodes: " + ", ".join(f"{len(each):,} of {name}" for name, each in held_out.items())
    return f"a held-out {held_out_share(training, held_out):.1%} of it"


def described(corpus: object) -> str:
    if isinstance(corpus, Mapping):
        return "; ".join(f"{name}, {described(episodes)}" for name, episodes in corpus.items())
    return repr(corpus)[1:-1].partition(": ")[2]
