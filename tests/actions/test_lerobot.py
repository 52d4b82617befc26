"""LeRobot's pi0-FAST, trained by the real `lerobot-train` from a stand-in checkpoint, and then run.

LeRobot needs Python 3.12, so `.ci/run` gives these tests an environment of their own.
"""

import functools
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import types
from pathlib import Path

import numpy as np
import pytest

pytest.importorskip("lerobot", reason="LeRobot is not installed; .ci/run shows how to")

import torch
from lerobot.configs import PreTrainedConfig
from lerobot.datasets import LeRobotDataset
from lerobot.policies import make_pre_post_processors
from lerobot.policies.pi0_fast import modeling_pi0_fast as modeling
from lerobot.policies.pi0_fast import processor_pi0_fast as pipelines
from lerobot.processor import PolicyProcessorPipeline
from lerobot.scripts import lerobot_train
from lerobot.utils.constants import ACTION_TOKENS

import workbench as wb
from actions import stand_in
from actions.original_fast import OriginalFast, rounded
from actions.robots import BOUNDED, trained, wandering

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:(?!workbench)")
MANUAL = (Path(__file__).parents[2] / "docs" / "lerobot.md").read_text("utf-8")
EPISODES = wb.load_actions([90 + 20 * episode for episode in wandering(n_episodes=3, n_steps=60)], fps=20)
BOUND = 0.02
LAST = "checkpoints/last/pretrained_model"
Policy = modeling.PI0FastPolicy


@pytest.fixture(scope="module")
def home(tmp_path_factory, fast_plus_folder):
    """A dataset, and a checkpoint on FAST+ that LeRobot alone has written."""
    folder = tmp_path_factory.mktemp("lerobot")
    with pytest.MonkeyPatch.context() as patches:
        patches.setattr(modeling, "PaliGemmaForConditionalGenerationWithPiGemma", stand_in.tiny_paligemma)
        patches.setattr("transformers.dynamic_module_utils.HF_MODULES_CACHE", str(folder / "modules"))
        patches.setenv("HF_MODULES_CACHE", str(folder / "modules"))
        stand_in.write_text_tokenizer(folder / "text")
        stand_in.write_fast_plus(folder / "fast-plus", fast_plus_folder)
        dataset = stand_in.write_dataset(folder / "dataset", EPISODES)
        stand_in.write_checkpoint(folder / "pretrained", dataset, folder / "fast-plus", folder / "text")
        yield folder


@pytest.fixture(autouse=True)
def own_folder_and_patch(home, tmp_path, monkeypatch):
    """Each test has a folder with the dataset and the checkpoint in it, and its patch is undone after it."""
    for name in ("dataset", "pretrained"):
        (tmp_path / name).symlink_to(home / name)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["python"])
    for owner in (Policy, pipelines, pipelines.ActionTokenizerProcessorStep):
        for name, value in vars(owner).items():
            if isinstance(value, types.FunctionType | classmethod):
                monkeypatch.setattr(owner, name, value)


@functools.cache
def fitted(scheme, n_merges=60):
    frames = np.concatenate(EPISODES)
    scores = [(episode - frames.mean(axis=0)) / frames.std(axis=0) for episode in EPISODES]
    return trained(scores, scheme, n_merges, horizon=10, needs_start=False, max_error=BOUND)


def run_command(*flags):
    """Run `lerobot-train`, and return the batches that the network learned from."""
    batches = []
    learn = lerobot_train.update_policy

    def noting(metrics, policy, batch, *args, **kwargs):
        outcome = learn(metrics, policy, batch, *args, **kwargs)
        batches.append(batch)
        return outcome

    with pytest.MonkeyPatch.context() as patches:
        patches.setattr(lerobot_train, "update_policy", noting)
        patches.setattr(sys, "argv", ["lerobot-train", "--policy.trust_remote_code=true", *flags])
        lerobot_train.main()
    return batches


def train(*flags, start="--policy.path=pretrained", out="run"):
    data = ["--dataset.repo_id=local/arm", "--dataset.root=dataset", "--num_workers=0", "--batch_size=8"]
    return run_command(*data, "--steps=2", "--trackio.enable=false", f"--output_dir={out}", *start.split(), *flags)


def fine_tune(scheme="set_bpe", *flags, **options):
    fitted(scheme).export("arm", "processor", **options)
    return train("--policy.action_tokenizer_name=arm", *flags)


def open_policy(checkpoint=f"run/{LAST}", **changes):
    config = PreTrainedConfig.from_pretrained(checkpoint, trust_remote_code=True)
    vars(config).update(changes)
    before, _ = make_pre_post_processors(config, pretrained_path=checkpoint)
    return Policy.from_pretrained(checkpoint, config=config), before


def observed(before, home, n_rows=4):
    dataset = LeRobotDataset("local/arm", root=home / "dataset")
    frames = torch.utils.data.default_collate([dataset[20 * row] for row in range(n_rows)])
    return before({key: value for key, value in frames.items() if key != "action"})


def worst_error(policy, batches):
    """Decode the tokens that were trained on, as if the policy had written them."""
    errors = [policy.detokenize_actions(batch[ACTION_TOKENS][:, 1:], 10, 3) - batch["action"] for batch in batches]
    return float(torch.stack(errors).abs().max())


def written_by(policy, batch):
    """Return the actions, and the model's ids that they came from."""
    rows = []
    detokenize = policy.detokenize_actions
    policy.detokenize_actions = lambda tokens, **sizes: rows.extend(tokens.tolist()) or detokenize(tokens, **sizes)
    try:
        return policy.predict_action_chunk(batch), rows
    finally:
        del policy.detokenize_actions


def streams_in(rows):
    assert {tuple(row[:2]) for row in rows} == {(stand_in.WORDS.index("Action"), stand_in.WORDS.index(":"))}
    return [[stand_in.FIRST_ID - id for id in row[2 : row.index(stand_in.WORDS.index("|"))]] for row in rows]


def test_the_manuals_recipes_run_as_they_stand(home):
    for name, code in re.findall(r"^```py\n# (\S+)\n(.*?)^```", MANUAL, re.MULTILINE | re.DOTALL):
        Path(name).write_text(code)
    (commands,) = re.findall(r"^```sh\n(.*?)^```", MANUAL, re.MULTILINE | re.DOTALL)
    Path("act_on_fast.py").write_text(Path("act.py").read_text().replace(f"run/{LAST}", "pretrained"))
    printed = []
    for command in [*commands.replace("\\\n", "").splitlines(), "python act.py", "python act_on_fast.py"]:
        words = [sys.executable, "-P", stand_in.__file__, *shlex.split(command)[1:]]
        done = subprocess.run(words, capture_output=True, text=True, env=os.environ | {"HF_HUB_OFFLINE": "1"})
        assert done.returncode == 0, done.stderr[-3000:]
        printed.append(done.stdout.strip().rpartition("\n")[2])
    assert 0 < int(printed[0]) < 250
    assert wb.load_tokenizer(f"run/{LAST}/action_tokenizer").scheme == "set_bpe"
    assert [np.shape(json.loads(actions)) for actions in printed[2:]] == [(1, 3)] * 2


# One tokenizer on both sides


@pytest.mark.parametrize("scheme", BOUNDED)
def test_a_fine_tuning_learns_the_ids_that_its_policy_decodes(scheme):
    wb.patch_lerobot()
    batches = fine_tune(scheme)
    assert len(batches) == 2 and worst_error(open_policy()[0], batches) <= BOUND + 1e-5


def test_so_does_one_that_takes_only_the_weights(home):
    wb.patch_lerobot()
    fitted("tube").export("arm", "processor")
    sizes = (
        "--policy.image_resolution=[28,28] --policy.chunk_size=10 --policy.n_action_steps=10 --policy.push_to_hub=false"
    )
    start = (
        f"--policy.type=pi0_fast --policy.pretrained_path=pretrained --policy.text_tokenizer_name={home}/text {sizes}"
    )
    batches = train("--policy.action_tokenizer_name=arm", start=start)
    assert worst_error(open_policy()[0], batches) <= BOUND + 1e-5


def test_a_checkpoint_outlasts_a_move_and_a_new_export(tmp_path, home, monkeypatch):
    wb.patch_lerobot()
    batches = fine_tune()
    fitted("tube").export("arm", "processor")
    assert worst_error(open_policy()[0], batches) <= BOUND + 1e-5
    shutil.copytree(f"run/{LAST}", tmp_path / "elsewhere" / "moved")
    shutil.rmtree("run")
    monkeypatch.chdir(tmp_path / "elsewhere")
    policy, before = open_policy("moved")
    assert worst_error(policy, batches) <= BOUND + 1e-5
    assert policy.predict_action_chunk(observed(before, home)).shape == (4, 10, 3)


def test_a_checkpoint_on_the_hub_brings_its_own_tokenizer(tmp_path, monkeypatch):
    wb.patch_lerobot()
    batches = fine_tune()
    shutil.rmtree("arm")
    cached, commit = tmp_path / "hub" / "models--local--arm", "a" * 40
    shutil.copytree(f"run/{LAST}", cached / "snapshots" / commit)
    (cached / "refs").mkdir()
    (cached / "refs" / "main").write_text(commit)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(cached.parent))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    assert worst_error(open_policy("local/arm")[0], batches) <= BOUND + 1e-5
    elsewhere = cached.parent.rename(tmp_path / "own cache")
    policy = Policy.from_pretrained("local/arm", cache_dir=elsewhere, local_files_only=True, trust_remote_code=True)
    assert worst_error(policy, batches) <= BOUND + 1e-5


@pytest.mark.parametrize("repeated", [[], ["--policy.action_tokenizer_name=arm"]])
def test_a_run_resumes_on_its_own_tokenizer(repeated):
    wb.patch_lerobot()
    fine_tune()
    fitted("tube").export("arm", "processor")
    batches = run_command(f"--config_path=run/{LAST}/train_config.json", "--resume=true", "--steps=3", *repeated)
    policy, _ = open_policy()
    assert len(batches) == 1 and policy.action_tokenizer.tokenizer.scheme == "set_bpe"
    assert worst_error(policy, batches) <= BOUND + 1e-5


@pytest.mark.parametrize(("naming", "scheme"), [([], "set_bpe"), (["--policy.action_tokenizer_name=arm"], "tube")])
def test_a_second_fine_tuning_takes_the_new_export_only_if_it_is_named(naming, scheme):
    wb.patch_lerobot()
    fine_tune()
    fitted("tube").export("arm", "processor")
    batches = train(*naming, start=f"--policy.path=run/{LAST}", out="second")
    policy, _ = open_policy(f"second/{LAST}")
    assert policy.action_tokenizer.tokenizer.scheme == scheme and worst_error(policy, batches) <= BOUND + 1e-5


def test_a_name_in_a_yaml_file_counts_as_one_in_the_command(monkeypatch):
    monkeypatch.setattr("lerobot.configs.parser._config_yaml_overrides", {})
    monkeypatch.setattr("lerobot.configs.parser._config_path_args", {})
    wb.patch_lerobot()
    fine_tune()
    fitted("tube").export("arm", "processor")
    Path("own.yaml").write_text(f"policy:\n  path: run/{LAST}\n  action_tokenizer_name: arm\n")
    train(start="--config_path=own.yaml", out="second")
    assert wb.load_tokenizer(f"second/{LAST}/action_tokenizer").scheme == "tube"


def test_it_is_the_opened_checkpoint_that_counts_whatever_path_its_configuration_has(home):
    wb.patch_lerobot()
    batches = fine_tune()
    config = PreTrainedConfig.from_pretrained(f"run/{LAST}", trust_remote_code=True)
    before, _ = make_pre_post_processors(config, pretrained_path=f"run/{LAST}")
    for config.pretrained_path in (None, Path("pretrained"), Path("gone/long/ago")):
        policy = Policy.from_pretrained(f"run/{LAST}", config=config)
        assert worst_error(policy, batches) <= BOUND + 1e-5 and len(policy.select_action(observed(before, home))) == 4
        with pytest.raises(ValueError, match="was trained on fast_plus"):
            Policy.from_pretrained("pretrained", config=config).select_action(observed(before, home))


@pytest.mark.parametrize("has_copy", [True, False])
def test_a_run_without_the_patch_learned_fasts_ids_and_is_now_decoded_with_those(has_copy, home):
    batches = fine_tune()
    if not has_copy:  # as before LeRobot 0.7
        shutil.rmtree(f"run/{LAST}/action_tokenizer")
        path = Path(f"run/{LAST}/policy_preprocessor.json")
        pipeline = json.loads(path.read_text())
        del pipeline["steps"][-2]["artifacts"]["action_tokenizer_name"]
        pipeline["steps"][-2]["config"]["action_tokenizer_name"] = str(home / "fast-plus")
        path.write_text(json.dumps(pipeline))
    with pytest.raises(AttributeError, match=r"workbench\.patch_lerobot\(\)"):
        worst_error(open_policy()[0], batches)
    wb.patch_lerobot()
    policy, _ = open_policy()
    assert not isinstance(policy.action_tokenizer, wb.ActionProcessor) and worst_error(policy, batches) < 0.15


def test_a_fine_tuning_on_fast_plus_does_not_come_to_need_us(home):
    wb.patch_lerobot()
    train()
    assert json.loads(Path(f"run/{LAST}/config.json").read_text())["action_tokenizer_name"] == str(home / "fast-plus")
    assert not list(Path("run").rglob("*workbench*"))


def test_a_preprocessor_with_another_tokenizer_is_refused_before_the_first_step(home, monkeypatch):
    wb.patch_lerobot()
    opening = pipelines.make_pi0_fast_pre_post_processors_from_pretrained
    monkeypatch.setattr(pipelines, opening.__name__, opening.unpatched)
    with pytest.raises(ValueError, match=r"encodes actions with fast_plus .* decodes them with set_bpe"):
        fine_tune()
    assert not Path("run/checkpoints").exists()
    policy, _ = open_policy("pretrained", fast_skip_tokens=100)
    before = PolicyProcessorPipeline.from_pretrained("pretrained", "policy_preprocessor.json", trust_remote_code=True)
    with pytest.raises(ValueError, match=f"id {stand_in.FIRST_ID:,} down, but .* id {stand_in.FIRST_ID + 28:,} down"):
        policy.predict_action_chunk(observed(before, home))


def test_acting_on_another_tokenizer_than_was_learned_is_refused_but_not_on_an_equal_one(home):
    wb.patch_lerobot()
    fitted("tube").export("arm", "processor")
    policy, before = open_policy("pretrained", action_tokenizer_name="arm")
    with pytest.raises(ValueError, match=r"was trained on fast_plus .* but arm holds tube"):
        policy.select_action(observed(before, home))
    wb.load_tokenizer(home / "fast-plus").export("ours", "processor")
    policy, before = open_policy("pretrained", action_tokenizer_name="ours")
    assert policy.select_action(observed(before, home)).shape == (4, 3)


@pytest.mark.parametrize(("name", "learned", "value"), [("fast_skip_tokens", 128, 100), ("chunk_size", 10, 20)])
def test_so_is_acting_with_a_setting_that_gives_the_ids_another_meaning(name, learned, value, home):
    wb.patch_lerobot()
    policy, before = open_policy("pretrained", **{name: value})
    with pytest.raises(ValueError, match=f"Pass --policy.{name}={learned}"):
        policy.select_action(observed(before, home))
    train(f"--policy.{name}={value}")
    policy, before = open_policy()
    assert policy.select_action(observed(before, home)).shape == (4, 3)


# Whole chunks


@pytest.mark.parametrize("temperature", [0.0, 1.0])
@pytest.mark.parametrize("use_kv_cache", [True, False])
def test_a_checkpoint_on_fast_plus_stops_making_malformed_chunks(use_kv_cache, temperature, home):
    original = OriginalFast.open(home / "fast-plus")
    policy, before = open_policy(
        "pretrained", use_kv_cache=use_kv_cache, temperature=temperature, max_decoding_steps=70
    )
    with pytest.raises(AssertionError, match="does not start with"):
        policy.predict_action_chunk(observed(before, home))
    wb.patch_lerobot()
    actions, rows = written_by(policy, observed(before, home))
    expected = [original.decode(ids, 3) for ids in streams_in(rows)]
    assert np.array_equal(actions, np.float32(expected)) and actions.shape == (4, 10, 3)
    assert (len(set(map(tuple, rows))) == 4) == (temperature > 0)


def test_no_coefficient_of_fast_plus_is_far_beyond_the_datasets_range(home):
    wb.patch_lerobot()
    policy, before = open_policy("pretrained", temperature=1.0)
    frames = np.concatenate(EPISODES)
    reach = np.abs((frames - frames.mean(axis=0)) / frames.std(axis=0)).max()
    batch = observed(before, home, 9)
    torch.manual_seed(0)
    chunks = torch.cat([policy.predict_action_chunk(batch) for _ in range(8)]).numpy()
    assert reach * 10 * np.sqrt(10) < np.abs(rounded(chunks, 10)).max() <= np.ceil(1.5 * reach * 10 * np.sqrt(10))


@pytest.mark.parametrize("scheme", BOUNDED)
def test_so_does_one_on_ours(scheme, home):
    wb.patch_lerobot()
    fine_tune(scheme)
    policy, before = open_policy(temperature=1.0, max_decoding_steps=120)
    actions, rows = written_by(policy, observed(before, home))
    assert np.array_equal(actions, np.float32(fitted(scheme).decode_batch(streams_in(rows))))


@pytest.mark.parametrize("n_steps", [10, 4])
def test_a_policy_that_is_right_is_left_alone_and_gives_its_chunks_first_steps(n_steps, home):
    original = OriginalFast.open(home / "fast-plus")
    (ids,) = original.encode(wandering()[0][None, :10])
    taught = iter([4, 5, *(stand_in.FIRST_ID - id for id in ids), 6])
    policy, before = open_policy("pretrained", n_action_steps=n_steps)
    head = policy.model.paligemma_with_expert.paligemma.lm_head
    head.register_forward_hook(lambda *call: call[-1].index_fill(-1, torch.tensor(next(taught)), 100))
    wb.patch_lerobot()
    actions, rows = written_by(policy, observed(before, home, 1))
    assert streams_in(rows) == [ids] and np.array_equal(actions[0], np.float32(original.decode(ids, 3)[:n_steps]))


def test_a_chunk_that_training_would_cut_is_an_error_whose_remedy_works():
    wb.patch_lerobot()
    with pytest.raises(
        ValueError, match=r"5 of them LeRobot's own, .* cut at max_action_tokens=12\. .*max_decoding_steps"
    ):
        fine_tune("bpe", "--policy.max_action_tokens=12")
    batches = fine_tune("bpe", "--policy.max_action_tokens=300", "--policy.max_decoding_steps=300")
    assert batches[0][ACTION_TOKENS].shape == (8, 300)


def test_a_chunk_that_just_fits_is_no_error(home):
    wb.patch_lerobot()
    chunk = torch.tensor(wandering()[0][None, :10])
    n_tokens = 5 + len(OriginalFast.open(home / "fast-plus").encode(chunk.numpy())[0])
    step = open_policy("pretrained")[1].steps[-2]
    step.max_action_tokens = n_tokens
    assert step.action(chunk)[0, -2:].tolist() == [stand_in.WORDS.index(word) for word in ("|", "<eos>")]
    step.max_action_tokens = n_tokens - 1
    with pytest.raises(ValueError, match=f"takes {n_tokens} tokens"):
        step.action(chunk)


@pytest.mark.parametrize(
    ("exported", "patched"), [("raise", "hold"), ("hold", None), ("hold", "raise"), ("raise", None)]
)
def test_a_chunk_that_sampling_would_cut_raises_unless_it_is_to_be_held(exported, patched, home):
    wb.patch_lerobot(on_invalid=patched)
    fitted("bpe", 0).export("arm", "processor", on_invalid=exported)
    train("--policy.action_tokenizer_name=arm")
    policy, before = open_policy(max_decoding_steps=2 + 9)
    if (patched or exported) == "raise":
        with pytest.raises(ValueError, match=r"Raise --policy\.max_decoding_steps"):
            policy.predict_action_chunk(observed(before, home))
        return
    with pytest.warns(UserWarning, match="not one whole chunk"):
        actions = policy.predict_action_chunk(observed(before, home))
    assert (actions[:, -1] == actions[:, -2]).all()
    with pytest.raises(ValueError, match="no place to hold"):
        policy.decode_actions_with_fast([[]], 10, 3)


def test_a_processor_of_another_kind_decodes_as_before():
    policy, _ = open_policy("pretrained")
    characters = types.SimpleNamespace(decode=lambda ids: "".join(map(chr, ids)))
    policy.action_tokenizer = types.SimpleNamespace(bpe_tokenizer=characters, min_token=-10, scale=10)
    before = policy.decode_actions_with_fast([range(30)], 10, 3)
    wb.patch_lerobot()
    assert before.any() and np.array_equal(policy.decode_actions_with_fast([range(30)], 10, 3), before)
