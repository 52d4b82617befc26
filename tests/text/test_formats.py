import base64
import json
import warnings

import naive
import pytest
import regex
import tiktoken
import tokenizers
from hypothesis import given
from hypothesis import strategies as st

import workbench as wb
from workbench.support.messages import Setting, settings_in

pytestmark = pytest.mark.filterwarnings(
    "ignore:the .* export", "ignore:this vocabulary lacks", "ignore:no merge makes", "ignore:.* is no rank file"
)
BYTE_LEVEL = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": False, "use_regex": True}
FORMATS = ["huggingface", "gpt2", "tiktoken", "uni", "uni-gpt2", "tsv"]


def added(content, id, **flags):
    defaults = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized"], False)
    return {"id": id, "content": content, "special": True, **defaults, **flags}


def write_json(folder, tokens, merges=(), model=(), **parts):
    vocab = tokens if isinstance(tokens, dict) else {token: id for id, token in enumerate(tokens)}
    model = {"type": "BPE", "vocab": vocab, "merges": list(merges), **dict(model)}
    (folder / "tokenizer.json").write_text(json.dumps({"pre_tokenizer": BYTE_LEVEL, "model": model, **parts}))
    return folder / "tokenizer.json"


def in_tiktoken(ranks, texts):
    peer = tiktoken.Encoding("peer", pat_str=naive.pattern("gpt2"), mergeable_ranks=ranks, special_tokens={})
    return list(map(peer.encode, texts))


@st.composite
def odd_vocabularies(draw):
    """Ids in any order with gaps, merges in any order, and tokens that have no merge or several."""
    tokens, merges = ["a", "b"], []
    for _ in range(draw(st.integers(1, 8))):
        pair = [draw(st.sampled_from(tokens)), draw(st.sampled_from(tokens))]
        tokens += ["".join(pair)] * ("".join(pair) not in tokens)
        merges += [pair] * (pair not in merges and draw(st.integers(0, 5)) < 5)
    ids = draw(st.just(range(len(tokens))) | st.permutations(range(len(tokens) + 2)))
    texts = draw(st.lists(st.text("ab", min_size=3, max_size=60), min_size=3, max_size=6))
    return dict(zip(tokens, ids, strict=False)), draw(st.just(merges) | st.permutations(merges)), tokens + texts


@pytest.mark.kernels
@given(odd=odd_vocabularies(), ignore_merges=st.booleans())
def test_an_odd_vocabulary_keeps_its_ids_or_is_refused(odd, ignore_merges, tmp_path_factory):
    (vocab, merges, texts), folder = odd, tmp_path_factory.mktemp("odd")
    path = write_json(folder, vocab, merges, {"ignore_merges": ignore_merges})
    ids = [row.ids for row in tokenizers.Tokenizer.from_file(str(path)).encode_batch(texts)]
    tokenizer = wb.load_tokenizer(path)
    saved = wb.load_tokenizer(tokenizer.save_pretrained(folder / "ours"))
    assert (saved.vocab, saved.merges) == (tokenizer.vocab, tokenizer.merges)
    assert list(map(saved.encode, texts)) == ids
    for format in FORMATS:
        try:
            path = tokenizer.export(folder / format, format)
        except ValueError as error:
            assert "ids would change" in str(error) and (format == "tiktoken" or ignore_merges)
            continue
        assert list(map(wb.load_tokenizer(path).encode, texts)) == ids
        if format == "tiktoken":
            assert in_tiktoken(dict(tokenizer.vocab), texts) == ids


@pytest.mark.kernels
@given(odd=odd_vocabularies(), ignore_merges=st.booleans())
def test_an_odd_vocabulary_extends_and_prunes(odd, ignore_merges, tmp_path_factory):
    vocab, merges, texts = odd
    folder = tmp_path_factory.mktemp("odd")
    base = wb.load_tokenizer(write_json(folder, vocab, merges, {"ignore_merges": ignore_merges}))
    trainer = wb.TextTrainer(texts, base=base)
    new = [merge for _ in range(6) if (merge := trainer.step())]
    extended = wb.load_tokenizer(trainer.tokenizer().save_pretrained(folder / "extended"))
    assert base.vocab.items() <= extended.vocab.items() and len(extended.vocab) == len(vocab) + len(new)
    assert all(extended.encode(extended.token_bytes(merge.id)) == [merge.id] for merge in new)
    assert wb.resume(extended, texts).step() == trainer.step()
    pruned, new_ids = extended.prune(texts, max(len(vocab) - 1, 2))
    for old, id in new_ids.items():
        if extended.encode(token := extended.token_bytes(old)) == [old]:
            assert pruned.encode(token) == [id]


@pytest.mark.kernels
@given(odd=odd_vocabularies())
def test_any_ranks_are_read_as_tiktoken_reads_them(odd, tmp_path_factory):
    ranks, path = {token.encode(): id for token, id in odd[0].items()}, tmp_path_factory.mktemp("odd") / "a.tiktoken"
    path.write_bytes(b"".join(b"%b %d\n" % (base64.b64encode(token), id) for token, id in ranks.items()))
    assert list(map(wb.load_tokenizer(path).encode, odd[2])) == in_tiktoken(ranks, odd[2])


@pytest.mark.kernels
@given(
    flags=st.lists(
        st.fixed_dictionaries({name: st.booleans() for name in ("lstrip", "rstrip", "normalized")}),
        min_size=3,
        max_size=3,
    ),
    texts=st.lists(st.text("ab< ", max_size=20), min_size=5, max_size=9),
)
def test_added_tokens_are_found_as_tokenizers_finds_them(flags, texts, tmp_path_factory):
    extras = [
        added(text, id, **each) for id, (text, each) in enumerate(zip(["<a", "<ab", "b<"], flags, strict=True), 4)
    ]
    path = write_json(tmp_path_factory.mktemp("added"), "ab<Ġ", added_tokens=extras)
    expected = [row.ids for row in tokenizers.Tokenizer.from_file(str(path)).encode_batch(texts)]
    tokenizer = wb.load_tokenizer(wb.load_tokenizer(path).save_pretrained(path.parent))
    assert [tokenizer.tokenize(text).ids for text in texts] == expected


@pytest.mark.parametrize(("format", "unit"), [*((format, "byte") for format in FORMATS), ("uni", "char")])
def test_a_round_trip_keeps_every_id(format, unit, samples, tmp_path):
    specials, corpus = ["<|endoftext|>", "<é {x41} ␣>", "中"], [*samples, "#version ␣ {u0041} => 1\u2028\xa0" * 50]
    tokenizer = wb.TextTrainer(corpus, unit=unit, split=None, special_tokens=specials).train(1200).tokenizer()
    with warnings.catch_warnings(record=True, action="always") as caught:
        path = tokenizer.export(tmp_path, format)
    notes = [str(warning.message) for warning in caught]
    assert notes == [] if format == "huggingface" else "split=None" in notes[0] and "'中': 1199" in notes[0]
    for source in (tmp_path, path, *tmp_path.iterdir()):
        with warnings.catch_warnings(action="error"):
            back = wb.load_tokenizer(source, split=None, special_tokens=specials)
        assert (back.vocab, back.special_tokens, back.scheme) == (tokenizer.vocab, tokenizer.special_tokens, unit)
        assert [(m.left, m.right, m.char) for m in back.merges] == [(m.left, m.right, m.char) for m in tokenizer.merges]


@pytest.mark.parametrize("text", ["#version: 0.2\r\n# #\r\n## #\r\n", "# #\n## #", "\ufeff#version\n# #\n\n## #\n\n"])
def test_no_merge_is_lost(text, tmp_path):
    (tmp_path / "vocab.json").write_text('{"#": 0, "##": 1, "###": 2}')
    (tmp_path / "merges.txt").write_bytes(text.encode())
    assert wb.load_tokenizer(tmp_path).encode("###") == [2]


def test_missing_bytes_gaps_and_unused_arguments_are_reported(tmp_path):
    with pytest.warns(UserWarning, match="lacks 254 bytes"):
        tokenizer = wb.load_tokenizer(write_json(tmp_path, {"a": 0, "b": 2, "<e>": 3}))
    with pytest.raises(ValueError, match="byte 0x63"):
        tokenizer.encode("abc")
    with pytest.raises(ValueError, match="id 1 "):
        tokenizer.decode([1])
    with pytest.raises(ValueError, match="leave split= out"):
        wb.load_tokenizer(tmp_path, split="o200k")
    with pytest.warns(UserWarning, match="no merge makes 1 .*'<e>'.*special_tokens="):
        wb.load_tokenizer(tokenizer.export(tmp_path, "gpt2"))
    assert wb.load_tokenizer(tmp_path / "merges.txt", special_tokens={"<e>": 3, "<f>": 9}).encode("<f><e>") == [9, 3]


def split_by(pattern, behavior="Isolated"):
    first = {"type": "Split", "pattern": {"Regex": pattern}, "behavior": behavior, "invert": False}
    return {"pre_tokenizer": {"type": "Sequence", "pretokenizers": [first, BYTE_LEVEL | {"use_regex": False}]}}


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        (split_by("("), "not a valid regex"),
        (split_by("a", behavior="Kept"), "behavior is 'Kept'"),
        ({"decoder": {"type": "Metaspace", "prepend_scheme": "last"}}, "prepend_scheme is 'last'"),
        ({"decoder": {"type": "Spaced"}}, "decoder Spaced is not supported"),
        ({"model": {"type": "Unigram"}}, "Unigram"),
        *(({"model": {option: 1}}, option) for option in ("dropout", "unk_token", "end_of_word_suffix")),
        ({"merges": ["a c"]}, r"merges\[0\]: the token 'c'"),
        ({"merges": ["a b", "a b c"]}, r"merges\[1\].*two tokens"),
    ],
)
def test_a_broken_tokenizer_json_is_refused_by_name(parts, message, tmp_path):
    with pytest.raises(wb.ConfigError, match=f"tokenizer.json.*{message}"):
        wb.load_tokenizer(write_json(tmp_path, ["a", "b", "ab"], **parts))


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"a.tiktoken": "YQ== 0\nYg== 0"}, "id 0 is repeated"),
        ({"a.tiktoken": "YQ== 0\nYQ== 1"}, "token is repeated"),
        ({"a.tiktoken": "YQ== 0\n!! 1"}, "line 2"),
        ({"a.tiktoken": "", "b.tiktoken": ""}, "name one of a.tiktoken, b.tiktoken"),
        ({"vocab.json": '{"a": 0}', "merges.txt": "a a a"}, "merges.txt: line 1"),
        ({"vocab.json": '{"a": 0, "a": 1}', "merges.txt": ""}, "vocab.json.*repeated"),
        ({"vocab.json": '{"Ġ": 0, "Ā": 1}'}, "merges.txt is missing"),
        ({"vocab.a[u8].json": '{"a": 0}', "merges.a[u8].txt": "a a => x"}, "line 1"),
        ({f"gpt2-bpe-{kind}.tsv": "97 a" for kind in ("merges", "bytechars", "vocab")}, "bytechars.tsv: line 1"),
        ({"tokenizer.json": "version https://git-lfs.github.com/spec/v1\n"}, "Git LFS"),
        ({"config.json": '{"model_type": "x"}'}, "no tokenizer that we know"),
        ({"notes.txt": ""}, "not a tokenizer in any format"),
    ],
)
def test_a_broken_file_is_refused(files, message, tmp_path):
    for name, text in files.items():
        (tmp_path / name).write_text(text, "utf-8")
    with pytest.raises(ValueError, match=message):
        wb.load_tokenizer(tmp_path)


@pytest.mark.filterwarnings("ignore:the split pattern .* is slow")
def test_an_export_that_would_change_ids_is_refused_and_writes_nothing(tmp_path):
    def imported(*arguments, **parts):
        return wb.load_tokenizer(write_json(tmp_path, *arguments, **parts))

    def untrained(**options):
        return wb.TextTrainer(["xy"], **options).tokenizer()

    cases = [
        (wb.TextTrainer(["é"], unit="char").train(257).tokenizer(), {*FORMATS} - {"uni"}, "admitted characters"),
        (wb.LongestMatchTrainer(["abc"]).tokenizer(), FORMATS, "cannot hold.*vocab-json"),
        (untrained(), ["vocab-json", "actioncodec2", "pickle"], "cannot hold.*huggingface"),
        (untrained(special_tokens=["a"]), FORMATS, "same bytes|confuse"),
        (untrained(special_tokens=["Ġ"]), ["huggingface"], "confuse"),
        (imported("ab", added_tokens=[added("<m>", 2, lstrip=True)]), FORMATS[1:], "swallows white space"),
        (imported(["a", "aaa"], model={"ignore_merges": True}), ["gpt2", "uni", "tsv"], "ignore_merges"),
        (imported(["a", "aa"]), ["tiktoken"], "would use 1 tokens"),
        (imported(["a", "b", "ab", "ba"], ["b a", "a b"]), ["tiktoken"], "merge order"),
        (untrained(split=regex.compile(r"\X")), ["huggingface"], "differently"),
        (untrained(), ["sentencepiece"], "opened from a SentencePiece model"),
    ]
    for tokenizer, formats, message in cases:
        for format in formats:
            with pytest.raises(ValueError, match=message):
                tokenizer.export(tmp_path / "out", format)
    with pytest.raises(ValueError, match="not a path"):
        untrained().export(tmp_path / "out", "uni", name="../a")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("pattern", [naive.pattern("cl100k"), r"^a|a\Z|e{1,2}+.|(?P<x> )", r"(?s).{1,3}"])
def test_a_custom_pattern_is_exported_in_the_other_dialect(pattern, samples, tmp_path):
    tokenizer = wb.TextTrainer(samples, split=regex.compile(pattern)).train(900).tokenizer()
    with pytest.warns(UserWarning, match="drops any text"):
        tokenizer.export(tmp_path, "tiktoken")
    path = tokenizer.export(tmp_path, "huggingface")
    ids = [row.ids for row in tokenizers.Tokenizer.from_file(str(path)).encode_batch(samples)]
    again = wb.load_tokenizer(path, split=regex.compile(pattern))
    assert list(map(tokenizer.encode, samples)) == list(map(again.encode, samples)) == ids


@pytest.mark.parametrize("format", FORMATS[1:])
@pytest.mark.parametrize("split", [None, "cl100k"])
def test_gpt2s_split_is_not_assumed_for_tokens_that_it_never_gives(split, format, tmp_path):
    text = "one of a kind.\n" * 3
    tokenizer = wb.TextTrainer([text], split=split).train(266).tokenizer()
    path = tokenizer.export(tmp_path, format)
    with pytest.raises(wb.ConfigError) as refusal:
        wb.load_tokenizer(path)
    assert settings_in(refusal.value) == [Setting("split", ...)]
    assert wb.load_tokenizer(path, split=split).encode(text) == tokenizer.encode(text)


@pytest.mark.parametrize("format", FORMATS[1:])
def test_gpt2s_split_is_assumed_for_whatever_it_gave(format, samples, tmp_path):
    tokenizer = wb.TextTrainer(samples).train(6000).tokenizer()
    again = wb.load_tokenizer(tokenizer.export(tmp_path, format))
    assert list(map(again.encode, samples)) == list(map(tokenizer.encode, samples))


def test_a_bare_export_names_the_settings_that_its_reader_needs(tmp_path):
    tokenizer = wb.TextTrainer(["ab"], split="cl100k", special_tokens=["<e>"]).tokenizer()
    with pytest.warns(UserWarning, match="the tiktoken export") as caught:
        tokenizer.export(tmp_path, "tiktoken")
    assert settings_in(caught[0].message) == [Setting("split", "cl100k"), Setting("special_tokens", {"<e>": 256})]


@pytest.mark.parametrize("folder", [".", "model"])
@pytest.mark.parametrize("broken", ["vocab.json", "tokenizer_config.json"])
def test_an_error_names_only_the_file_that_is_broken(broken, folder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path = wb.TextTrainer(["ab"]).train(257).tokenizer().export(folder, "gpt2")
    path.with_name(broken).write_text("{")
    with pytest.raises(wb.ConfigError) as refusal:
        wb.load_tokenizer(path)
    assert str(refusal.value).startswith(f"{path.with_name(broken)}: broken JSON")


def test_ids_without_their_merges_are_refused(tmp_path):
    (tmp_path / "vocab.json").write_text(json.dumps({letter: id for id, letter in enumerate("abcdefghijkl")}))
    with pytest.raises(wb.ConfigError, match="merges.txt"):
        wb.load_tokenizer(tmp_path)
    (tmp_path / "merges.txt").write_text("#version: 0.2\n")
    assert wb.load_tokenizer(tmp_path).encode("al") == [0, 11]


def test_a_character_that_has_no_token_is_not_dropped(tmp_path):
    tokenizer = wb.load_tokenizer(write_json(tmp_path, ["a", "b", "ab"], [["a", "b"]], pre_tokenizer=None))
    for encode in (tokenizer.encode, tokenizer.tokenize, lambda text: tokenizer.encode_batch([text])):
        with pytest.raises(ValueError, match="'é'.*extend"):
            encode("aéb")
    assert wb.TextTrainer(["aéb"], base=tokenizer).train(4).tokenizer().encode("aéb") == [0, 3, 1]


def test_export_formats_lists_exactly_those_that_work(tmp_path):
    def imported(*arguments, **parts):
        return wb.load_tokenizer(write_json(tmp_path, *arguments, **parts))

    longest = wb.LongestMatchTrainer(["abc"]).tokenizer()
    cases = [
        (wb.ByteTokenizer(), FORMATS),
        (wb.TextTrainer(["é"], unit="char").train(257).tokenizer(), ["uni"]),
        (wb.TextTrainer(["ab"], unit="char").train(257).tokenizer(), FORMATS),
        (imported("ab", added_tokens=[added("<m>", 2, lstrip=True)]), ["huggingface"]),
        (imported(["a", "aaa"], model={"ignore_merges": True}), ["huggingface", "tiktoken"]),
        (longest, ["vocab-json"]),
        (longest.with_non_negative_ids(), []),
    ]
    for number, (tokenizer, expected) in enumerate(cases):
        assert list(tokenizer.export_formats) == expected
        for format in [*FORMATS, "vocab-json"]:
            if format in expected:
                assert tokenizer.export(tmp_path / str(number) / format, format).is_file()
            else:
                with pytest.raises(ValueError, match="format|ids would change"):
                    tokenizer.export(tmp_path / format, format)


def test_counts_are_not_shared_by_tokenizers_that_cut_differently(tmp_path):
    def imported(**flags):
        return wb.load_tokenizer(write_json(tmp_path, "aĠ", added_tokens=[added("<m>", 2, **flags)]))

    corpus = wb.TextCorpus(["  <m>" * 20])
    tokenizers = {"plain": imported(), "stripping": imported(lstrip=True)}
    assert wb.analysis.compare(tokenizers, corpus)["n_tokens"].tolist() == [60, 20]
    with pytest.raises(ValueError, match="white space around '<m>'"):
        wb.analysis.summary(tokenizers["stripping"], wb.count_pieces(corpus, special_tokens=["<m>"]))
    without_it = wb.count_pieces(["a a"], special_tokens=["<m>"])
    assert wb.analysis.summary(tokenizers["stripping"], without_it)["n_tokens"] == 3
