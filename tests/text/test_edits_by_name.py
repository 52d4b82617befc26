"""`with_tokens`, `without_tokens` and `with_renamed`, on our own tokenizers and on real models."""

import json
import pickle

import numpy as np
import pytest
import sentencepiece
import tiktoken
from transformers import AutoTokenizer

import workbench as wb

pytestmark = pytest.mark.filterwarnings("ignore:this vocabulary lacks", "ignore:the .* export", "ignore:no merge makes")

ON_HUB = ["gpt2", "roberta-base", "SmolLM2-135M-Instruct", "whisper-tiny", "pythia-70m", "ModernBERT-base"]
IN_WHEELS = ["llama3", "llama4", "qwen", "tekken", "mistral-v1", "mistral-v3"]
PROSE = list(wb.load_sample("paragraphs"))
TEXTS = ["Ask Google of BRCA1, xBRCA1y <think>hm</think> New York. Googled the theme", "BRCA1", " Google", " the", "Äh"]
CHAT = "{{ bos_token }}{% for m in messages %}<r>{{ m.content + '<r>' }}<r>x{% endfor %}"


@pytest.fixture(scope="module")
def trained():
    tokenizer = wb.TextTrainer(PROSE, special_tokens=["<s>", "<r>", "<r>x"]).train(700).tokenizer()
    return tokenizer.with_config(add_bos=True, chat_template=CHAT)


def rows_of(new, old):
    return new.transfer_embeddings(np.arange(float(old.vocab_size)), old).tolist()


@pytest.mark.xdist_group("real models")
@pytest.mark.parametrize("name", ON_HUB + IN_WHEELS)
def test_real_models_take_all_three_and_transformers_agrees(name, model_files, tmp_path):
    old = wb.load_tokenizer(model_files(name))
    reserved, reserved_id = list(old.special_tokens.items())[-1]
    edited = old.with_tokens(["BRCA1", "<think>", "New York"]).without_tokens([" Google", " the"])
    edited.with_renamed({reserved: "<|tool|>"}).save_pretrained(tmp_path / "saved")
    new = wb.load_tokenizer(tmp_path / "saved")
    new.export(tmp_path / "exported", "huggingface")
    peer = AutoTokenizer.from_pretrained(tmp_path / "exported")

    texts = [*TEXTS, *PROSE[:40], f"a<|tool|>b {reserved}"]
    rows = [new.encode(text, add_special_tokens=True) for text in texts]
    assert rows == peer(texts)["input_ids"]
    assert len(peer) == new.vocab_size == old.vocab_size + 3
    assert reserved_id in rows[-1] and set(range(old.vocab_size, new.vocab_size)) <= set(rows[0])
    assert {old.vocab[" Google"], old.vocab[" the"], old.vocab[" them"]} <= set(new.retired_ids)
    assert set(new.retired_ids).isdisjoint(id for row in rows for id in row)
    assert [new.decode(row, skip_special_tokens=True) for row in rows[:-1]] == texts[:-1]
    assert new.decode(old.encode(TEXTS[0])) == peer.decode(old.encode(TEXTS[0])) == TEXTS[0]

    matrix = rows_of(new, old)
    assert matrix[: old.vocab_size] == list(range(old.vocab_size))
    spelling = old.encode("\nBRCA1")[len(old.encode("\n")) :]  # without the space that Mistral puts before a text
    assert matrix[old.vocab_size] == pytest.approx(np.mean(spelling))


def test_a_word_is_found_anywhere_and_one_that_is_a_token_is_left_alone(trained):
    new = trained.with_tokens(["BRCA1", "ion", " the"])
    assert new.vocab_size == trained.vocab_size + 1 and new.special_tokens == trained.special_tokens
    assert new.encode("xBRCA1", special=False) == [ord("x"), trained.vocab_size]
    assert [new.encode(text) for text in PROSE] == [trained.encode(text) for text in PROSE]
    assert new.with_tokens(["BRCA1"]).vocab_size == new.vocab_size


def test_a_leading_space_mark_does_not_decide_what_is_a_token_already(model_files):
    old = wb.load_tokenizer(model_files("mistral-v1"))
    new = old.with_tokens(["ization", " the", "Paris"])
    assert new.encode("the organization") == old.encode("the organization")
    assert new.vocab_size == old.vocab_size + 1 and old.vocab_size in new.encode("(Paris)")


def test_a_word_is_refused_where_a_space_would_follow_it(trained, tmp_path):
    path = trained.export(tmp_path, "huggingface")
    payload = json.loads(path.read_bytes())
    payload["pre_tokenizer"]["add_prefix_space"] = True
    path.write_text(json.dumps(payload))
    with pytest.raises(ValueError, match="'BRCA1' would not be decoded as it was"):
        wb.load_tokenizer(path).with_tokens(["BRCA1"])


def test_transformers_decodes_a_word_that_looks_like_the_alphabet_of_gpt2(model_files, tmp_path):
    lower = wb.TextTrainer(PROSE, normalizer="lowercase").train(300).tokenizer()
    for name, old in {"Müllerin": wb.load_tokenizer(model_files("gpt2")), "müllerin": lower}.items():
        new = old.with_tokens(["Müllerin"])
        peer = AutoTokenizer.from_pretrained(new.export(tmp_path / str(old.vocab_size), "huggingface").parent)
        assert peer.decode(peer.encode("a Müllerin")) == new.decode(new.encode("a Müllerin")) == f"a {name}"


def test_new_words_and_names_keep_the_run(trained, tmp_path):
    trained.with_tokens(["BRCA1"]).with_renamed({"<r>": "<q>", "BRCA1": "BRCA2"}).save_pretrained(tmp_path)
    resumed = wb.resume(tmp_path, PROSE).train(801).tokenizer()
    assert resumed.merges == wb.resume(trained, PROSE).train(800).merges
    assert resumed.encode("<q>BRCA2") == [798, 800]
    assert rows_of(resumed, trained)[798] == trained.special_tokens["<r>"]


def test_sentencepiece_gets_new_words_and_names(model_files, tmp_path):
    old = wb.load_tokenizer(model_files("mistral-v3"))
    new = old.with_tokens(["BRCA1", "New York"]).with_renamed({"<unk>": "<unknown>", "[REFERENCE_DOC_0]": "<doc>"})
    peer = sentencepiece.SentencePieceProcessor(model_file=str(new.export(tmp_path, "sentencepiece")))
    assert peer.encode([*TEXTS, "a<doc>b"]) == [new.encode(text) for text in [*TEXTS, "a<doc>b"]]
    assert peer.id_to_piece(peer.unk_id()) == "<unknown>"
    with pytest.raises(ValueError, match="retired tokens"):
        old.without_tokens([" the"]).export(tmp_path, "sentencepiece")


@pytest.mark.parametrize("unit", ["byte", "char"])
def test_retiring_takes_the_descendants_and_changes_no_other_text(unit):
    corpus = [*PROSE, *wb.load_sample("languages")]
    old = wb.TextTrainer(corpus, unit=unit, special_tokens=["<e>"]).train(900).tokenizer()
    named = [old.vocab["in"], old.vocab["о"], old.merges[-1].id]
    new = pickle.loads(pickle.dumps(old.without_tokens(["in", "о".encode(), named[2]])))
    built = {id for each in named for id in wb.analysis.descendants(old, each)["id"]}
    assert new.retired_ids == sorted({*named, *built}) and new.vocab_size == old.vocab_size
    assert [new.token_bytes(id) for id in range(900)] == [old.token_bytes(id) for id in range(900)]
    for text in [*corpus, "<e>"]:
        ids = new.encode(text)
        assert new.decode(ids) == text and set(new.retired_ids).isdisjoint(ids)
        assert ids == old.encode(text) or not set(new.retired_ids).isdisjoint(old.encode(text))


def test_retired_tokens_stay_away_through_later_edits(trained, tmp_path):
    new = trained.without_tokens([" the"])
    extended = wb.TextTrainer(PROSE, base=new).train(800).tokenizer().with_special_tokens(["<z>"])
    assert " the" not in extended.vocab and extended.retired_ids == new.retired_ids
    assert rows_of(extended, new)[:700] == list(range(700))
    assert new.without_tokens(new.retired_ids).retired_ids == new.retired_ids
    small, _ = new.prune(PROSE, 500)
    assert (small.vocab_size, small.retired_ids) == (500, [])

    assert "tiktoken" in new.export_formats
    ranks = {token: id for token, id in new.vocab.items() if id < 697}
    peer = tiktoken.Encoding("ours", pat_str=new.pattern, mergeable_ranks=ranks, special_tokens={})
    assert [peer.encode(text) for text in PROSE] == [new.encode(text) for text in PROSE]
    word = trained.with_tokens(["BRCA1"]).without_tokens(["BRCA1"])
    assert word.encode("BRCA1") == trained.encode("BRCA1") and word.decode([700]) == "BRCA1"


def test_a_new_name_goes_into_the_roles_and_both_templates(trained, tmp_path):
    new = trained.with_renamed({"<s>": "<|start|>", "<r>": "<|turn|>"})
    assert (new.config["bos"], new.bos_id) == ("<|start|>", trained.bos_id)
    assert new.encode("<|turn|><r>", add_special_tokens=True) == [697, 698, *trained.encode("<r>", special=False)]
    chats = []
    for name, each in {"old": trained, "new": new}.items():
        each.export(tmp_path / name, "huggingface")
        peer = AutoTokenizer.from_pretrained(tmp_path / name)
        chats.append(peer.apply_chat_template([{"role": "user", "content": "Hi"}])["input_ids"])
    assert chats[0] == chats[1] and chats[0].count(698) == 2


def test_the_settings_of_a_real_model_lose_the_old_name(model_files, tmp_path):
    old = wb.load_tokenizer(model_files("SmolLM2-135M-Instruct"))
    old.with_renamed({"<|im_end|>": "<|end|>"}).export(tmp_path, "huggingface")
    assert not any("<|im_end|>" in path.read_text("utf-8") for path in tmp_path.glob("*.json"))
    assert len(AutoTokenizer.from_pretrained(tmp_path)) == old.vocab_size


def test_rows_follow_names_through_swaps_chains_and_pruning(trained):
    swapped = trained.with_renamed({"<s>": "<r>", "<r>": "<s>"})
    assert rows_of(swapped, trained) == list(range(700))
    once = trained.with_renamed({"<r>": "<a>"})
    small, new_ids = once.with_renamed({"<a>": "<b>"}).prune(PROSE, 400)
    assert rows_of(small, trained) == rows_of(small, once) == sorted(new_ids)


@pytest.mark.parametrize(
    ("method", "argument", "cause"),
    [
        ("with_tokens", "BRCA1", "must be a list"),
        ("with_tokens", ["", "a"], "not empty"),
        ("with_tokens", ["<s>"], "'<s>' is a special token"),
        ("with_tokens", ["ion"], "'ion' is retired"),
        ("with_special_tokens", ["ion"], "'ion' is retired"),
        ("without_tokens", " the", "must be a list"),
        ("without_tokens", [" Zorblax"], "' Zorblax' is not a token"),
        ("without_tokens", [9999], "id 9999"),
        ("without_tokens", ["a"], "'a' is an atom"),
        ("without_tokens", ["<r>"], "'<r>' is special"),
        ("with_renamed", {" the": "x"}, "' the' is no special or added token"),
        ("with_renamed", {"<r>": "<s>"}, "'<s>' is token 697 already"),
        ("with_renamed", {"<r>": " the"}, "' the' is token"),
        ("with_renamed", {"<r>": "<a>", "<s>": "<a>"}, "distinct"),
        ("with_renamed", {"<r>": "<it's>"}, "would break the chat template"),
    ],
)
def test_refusals_name_the_token(trained, method, argument, cause):
    with pytest.raises(ValueError, match=cause):
        getattr(trained.without_tokens(["ion"]), method)(argument)


def test_a_retired_id_that_is_in_use_is_refused_in_a_file(trained, tmp_path):
    trained.save_pretrained(tmp_path)
    details = json.loads((tmp_path / "workbench.json").read_bytes())
    (tmp_path / "workbench.json").write_text(json.dumps(details | {"retired": [[300, "61"]]}))
    with pytest.raises(wb.ConfigError, match="retired"):
        wb.load_tokenizer(tmp_path)


def test_only_a_named_split_has_a_pattern(trained):
    assert trained.pattern.startswith("'(?:[sdmt]")
    assert wb.TextTrainer(["a"], split=None).tokenizer().pattern is None


def test_an_ordinary_tag_gets_no_role_from_its_name(tmp_path):
    from transformers import AutoTokenizer

    tokenizer = wb.TextTrainer(["some text"]).tokenizer().with_tokens(["<s>", "</s>"])
    assert (tokenizer.bos_id, tokenizer.eos_id) == (None, None)
    theirs = AutoTokenizer.from_pretrained(tokenizer.export(tmp_path, "huggingface").parent)
    assert theirs.decode(theirs.encode("a<s>old</s>"), skip_special_tokens=True) == "a<s>old</s>"
