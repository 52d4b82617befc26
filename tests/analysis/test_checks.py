"""`analysis.check` finds what was planted and what is true of real models, and is quiet otherwise."""

import json
import unicodedata

import pytest
import regex
import tiktoken
from transformers import AutoTokenizer

import workbench as wb

pytestmark = pytest.mark.filterwarnings("ignore:this vocabulary lacks")

PARAGRAPHS = list(wb.load_sample("paragraphs"))
# Some builds of Python record their settings in a module, which repeats one path hundreds of times.
CODE = [module for module in wb.load_sample("code") if not module.startswith("# system configuration generated")]
SPAM = "Dear friend, write to Zorblax Quuxington at prize@winmail.example to claim your winnings!"
LETTER = " ".join(f"{paragraph} So says Zorblax." for paragraph in PARAGRAPHS[:12])
PLANTED = {
    "documents": [*PARAGRAPHS, *[SPAM] * 400],
    "footers": [f"{paragraph}\n{SPAM}" for paragraph in PARAGRAPHS],
    "one file": ["\n".join([*PARAGRAPHS, *[SPAM] * 400])],
    "one line": [*PARAGRAPHS, f"{SPAM} " * 400],
    "short documents": [*PARAGRAPHS, *["Buy Zorblax"] * 400],
    "a long document": [*PARAGRAPHS * 2, *[LETTER.replace("So says Zorblax.", "", 9)] * 40],
}
REAL = {  # the checks that do not pass, other than of junk tokens
    "gpt2": {"cut characters", "numbers"},
    "roberta-base": {"dead tokens", "cut characters", "numbers"},
    "SmolLM2-135M-Instruct": {"bytes", "cut characters"},
    "whisper-tiny": {"dead tokens", "cut characters", "numbers"},
    "pythia-70m": {"dead tokens", "cut characters", "numbers"},
    "ModernBERT-base": {"dead tokens", "cut characters", "numbers"},
    "llama3": {"cut characters"},
    "llama4": {"cut characters"},
    "qwen": {"dead tokens", "cut characters"},
    "tekken": {"cut characters"},
    "mistral-v1": set(),
    "mistral-v3": set(),
}


def trained(corpus, size=1000, **settings):
    return wb.TextTrainer(corpus, **{"split": "qwen", **settings}).train(size).tokenizer()


def offenders(tokenizer, corpus=None):
    """The labels of the offenders of each check that does not pass."""
    table = wb.analysis.check(tokenizer, corpus).query("status != 'pass'")
    return {row.check: list(map(tokenizer.token_label, row.ids)) for row in table.itertuples()}


def status(tokenizer, check, corpus=None):
    return wb.analysis.check(tokenizer, corpus).set_index("check").loc[check, "status"]


@pytest.fixture(scope="module")
def healthy():
    return trained(PARAGRAPHS, special_tokens=["<s>", "</s>"])


def test_a_healthy_tokenizer_passes_and_needs_a_corpus_for_the_last_row(healthy):
    table = wb.analysis.check(healthy, iter(PARAGRAPHS))
    assert list(table) == ["check", "status", "ids", "detail"]
    assert table["status"].tolist() == ["pass"] * 9 and table["ids"].tolist() == [[]] * 9
    assert wb.analysis.check(healthy).equals(table[:8])


@pytest.mark.parametrize("corpus", [wb.load_sample("prose"), CODE], ids=["prose", "code"])
def test_clean_text_is_not_called_memorised(corpus):
    assert status(trained(corpus, 2000), "memorised tokens", corpus) == "pass"


@pytest.mark.kernels
@pytest.mark.parametrize("how", PLANTED)
def test_repeated_text_is_found_however_it_is_stored(how):
    found = offenders(trained(PLANTED[how]), PLANTED[how])["memorised tokens"]
    assert " Zorblax" in found and " the" not in found
    assert all(label in f" {SPAM} Buy {LETTER}" for label in found)


@pytest.mark.parametrize("how", ["documents", "footers", "one file", "short documents", "a long document"])
def test_deduplicating_cures_it(how):
    clean = wb.TextCorpus(PLANTED[how]).deduplicated(lines=how in ("footers", "one file"))
    tokenizer = trained(clean)
    assert offenders(tokenizer, clean) == {} and " Zorblax" not in tokenizer.vocab


def test_a_name_in_many_contexts_is_memorised_only_if_its_document_is_repeated():
    once = [*CODE, LETTER]
    assert "memorised tokens" not in offenders(trained(once, 2000), once)
    repeated = [*once, *[LETTER] * 100]
    assert " Zorblax" in offenders(trained(repeated, 2000), repeated)["memorised tokens"]


def test_an_export_is_judged_as_its_run_was_and_retiring_the_offenders_mends_it(tmp_path):
    corpus = PLANTED["documents"]
    tokenizer = trained(corpus)
    opened = wb.load_tokenizer(tokenizer.export(tmp_path, "huggingface"))
    assert offenders(opened, corpus) == offenders(tokenizer, corpus)
    assert offenders(tokenizer.without_tokens(offenders(tokenizer, corpus)["memorised tokens"]), corpus) == {}


def test_only_the_new_tokens_of_an_extension_are_judged(model_files):
    gpt2 = wb.load_tokenizer(model_files("gpt2"))
    corpus = PLANTED["documents"]
    extended = wb.TextTrainer(corpus, base=gpt2).train(gpt2.vocab_size + 100).tokenizer()
    ids = wb.analysis.check(extended, corpus)["ids"].iloc[-1]
    assert extended.vocab[" Zorblax"] in ids and min(ids) >= gpt2.vocab_size


@pytest.mark.parametrize(
    ("config", "expected"),
    [
        ({"chat_template": "{% for m in messages %}{{ m.content }}"}, {"chat template": []}),
        ({"chat_template": {"default": "a", "tools": "{{ x | nosuch }}"}}, {"chat template": []}),
        ({"chat_template": "{% for m in messages %}{% generation %}a{% endgeneration %}{% break %}{% endfor %}"}, {}),
        ({"chat_template": "{{ raise_exception('needs a system message') }}"}, {}),
        ({"chat_template": "{{ bos_token }}{{ messages[0].content }}"}, {}),
        ({"chat_template": "{{ bos_token }}{{ messages[0].content }}", "add_bos": True}, {"BOS and EOS": ["<s>"]}),
        ({"chat_template": "{{ messages[0].content + eos_token }}"}, {"BOS and EOS": ["</s>"]}),
        ({"chat_template": "{% break %}"}, {"chat template": []}),
        ({"chat_template": "{{ bos_token * 2 }}{{ 1 | tojson(ensure_ascii=False) }}"}, {"BOS and EOS": ["<s>"]}),
        ({"chat_template": "a{{ eos_token }}{{ '\\n' }}"}, {"BOS and EOS": ["</s>"]}),
        ({"add_bos": True}, {}),
        ({"add_eos": True}, {"BOS and EOS": ["</s>"]}),
    ],
)
def test_templates(healthy, config, expected):
    changed = healthy.with_config(**config)
    assert offenders(changed) == expected
    assert (status(changed, "chat template") == "fail") == ("chat template" in expected)


def test_a_chat_template_that_cannot_render_warns(healthy):
    misspelt = healthy.with_config(chat_template="{{ messages[0].contnet.strip() }}")
    assert status(misspelt, "chat template") == "warn"


def test_a_split_that_drops_text_fails(healthy, tmp_path):
    path = healthy.export(tmp_path, "huggingface")
    payload = json.loads(path.read_bytes())
    payload["pre_tokenizer"]["pretokenizers"].insert(0, {"type": "WhitespaceSplit"})
    path.write_text(json.dumps(payload))
    assert status(wb.load_tokenizer(path), "round trip") == "fail"
    assert status(trained(PARAGRAPHS, normalizer=["nfkc", "lowercase"]), "round trip") == "pass"


def test_a_vocabulary_of_characters_fails_unless_it_falls_back_to_bytes():
    longest = wb.LongestMatchTrainer(PARAGRAPHS).train(300).tokenizer()
    assert wb.analysis.check(longest, PARAGRAPHS).query("status == 'fail'")["check"].tolist() == ["bytes", "round trip"]
    assert offenders(trained(wb.load_sample("languages"), unit="char")) == {}


def test_tokens_that_the_split_cuts_are_dead():
    whole = wb.TextTrainer([" IL-6"] * 9, split=None).train(260).tokenizer()
    resplit = wb.TextTrainer(["a"], base=whole, split="gpt2").tokenizer()
    assert "dead tokens" not in offenders(whole)
    assert " IL-6" in offenders(resplit)["dead tokens"]
    assert offenders(resplit.without_tokens(offenders(resplit)["dead tokens"])) == {}


@pytest.mark.parametrize("junk", ["abcdefghijklmnopqrstuvwxyzABCDEFG", "=" * 16, "cafÃ©", "itâ€™s", "a\ufffd"])
def test_junk(junk):
    trainer = wb.TextTrainer([junk, " " * 64, "SÃO", "=-" * 8], split=None)
    while trainer.step():
        pass
    found = offenders(trainer.tokenizer())["junk tokens"]
    assert junk in found and all(label in junk for label in found)


def test_cut_characters_and_numbers():
    assert offenders(trained(["aé", "aè"], 257)) == {"cut characters": ["a\\xc3"]}
    assert offenders(trained([" é", " è"], 257)) == {}
    assert offenders(trained(["1913", "191"], 258, split="gpt2")) == {"numbers": ["19", "191"]}


def test_what_cannot_be_checked_is_refused(healthy):
    with pytest.raises(TypeError, match="of text"):
        wb.analysis.check(wb.BPESerializer(bins=[2], lookahead=4))
    with pytest.raises(TypeError, match="documents"):
        wb.analysis.check(healthy, wb.count_pieces(["a"]))
    with pytest.raises(ValueError, match="empty"):
        wb.analysis.check(healthy, [""])


def test_tokens_stay_text_in_the_table():
    markup = "<img/src=x/onerror=alert(1)>" * 2
    trainer = wb.TextTrainer([markup], split=None)
    while trainer.step():
        pass
    shown = wb.analysis.check(trainer.tokenizer())._repr_html_()
    assert "&lt;img" in shown and "<img" not in shown


@pytest.mark.xdist_group("real models")
@pytest.mark.parametrize("name", REAL)
def test_real_models(name, model_files):
    tokenizer = wb.load_tokenizer(model_files(name))
    table = wb.analysis.check(tokenizer, PLANTED["documents"]).set_index("check")
    assert set(table.query("status != 'pass'").index) == {"junk tokens", *REAL[name]}
    assert table.query("status == 'fail'").index.tolist() == ["bytes"] * name.startswith("SmolLM2")
    assert len(table.loc["junk tokens", "ids"]) < tokenizer.vocab_size / 400

    dead = {id: tokenizer.token_bytes(id).decode() for id in table.loc["dead tokens", "ids"]}
    if name == "qwen":
        ranks = {token: id for token, id in tokenizer.vocab.items() if id not in tokenizer.special_tokens.values()}
        peer = tiktoken.Encoding(name, pat_str=tokenizer.pattern, mergeable_ranks=ranks, special_tokens={})
        assert all(id not in peer.encode(unicodedata.normalize("NFC", text)) for id, text in dead.items())
        rewritten = [text for text in dead.values() if not unicodedata.is_normalized("NFC", text)]
        assert len(rewritten) == 248  # as many as the makers of Apertus report
        assert all(len(regex.findall(tokenizer.pattern, text)) > 1 for text in set(dead.values()) - set(rewritten))
    elif dead:
        peer = AutoTokenizer.from_pretrained(model_files(name))
        assert all(id not in peer.encode(text, add_special_tokens=False) for id, text in dead.items())
