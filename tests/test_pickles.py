"""A pickle names one function of ours, so it outlasts any move of a module."""

import copy
import io
import pickle

import pytest

import workbench as wb

TEXTS = ["the théme of the other mother<e>", "there, then, thé theatre"]


class OnlyOurDoor(pickle.Unpickler):
    def find_class(self, module, name):
        assert not module.startswith("workbench") or (module, name) == ("workbench", "unpickle")
        return super().find_class(module, name)


def round_trip(value):
    return OnlyOurDoor(io.BytesIO(pickle.dumps(value))).load()


def steered(scheme):
    corpus = wb.load_sample("actions")[:5] if scheme in ("set_bpe", "bpe", "fast") else wb.TextCorpus(TEXTS)
    trainer = wb.make_trainer(corpus, scheme)
    for _ in range(3):
        trainer.step()
    first, second, *_ = [merge for merge in trainer.candidates(20) if merge.left is not None]
    trainer.force(second.left, second.right, second.offset)
    trainer.ban(first.left, first.right, first.offset)
    return trainer


@pytest.mark.parametrize("scheme", ["byte", "char", "longest_match", "set_bpe", "bpe", "fast"])
def test_a_tokenizer_and_its_trainer(scheme, tmp_path):
    trainer = steered(scheme)
    tokenizers = {"original": trainer.tokenizer(), "copy": round_trip(trainer.tokenizer())}
    for name, tokenizer in tokenizers.items():
        tokenizer.save_pretrained(tmp_path / name)
    for file in ("bpe.json", "workbench.json"):
        assert (tmp_path / "copy" / file).read_bytes() == (tmp_path / "original" / file).read_bytes()

    copies = [round_trip(trainer), copy.deepcopy(trainer)]
    expected = [trainer.step() for _ in range(4)]
    for each in copies:
        assert type(each) is type(trainer)
        assert [each.step() for _ in range(4)] == expected
        assert (each.merges, each.bans) == (trainer.merges, trainer.bans)


def test_a_trainer_needs_neither_its_files_nor_any_words(tmp_path):
    (tmp_path / "a.txt").write_text(TEXTS[0], "utf-8")
    trainers = [wb.make_trainer(wb.load_text(tmp_path), scheme) for scheme in ("byte", "longest_match")]
    (tmp_path / "a.txt").unlink()
    for trainer in trainers:
        assert round_trip(trainer).step() == trainer.step()
    empty = round_trip(wb.TextTrainer(special_tokens=["<e>"]))
    empty.add_words({"ab": 2})
    assert empty.train(258).tokenizer().encode("ab<e>") == [256, 257]


def test_small_values():
    trainer = steered("byte")
    tokens = trainer.tokenizer().tokenize("thé end")
    again = round_trip(tokens)
    assert (again, again.ids, again.offsets) == (tokens, tokens.ids, tokens.offsets)
    assert [(merge, merge.forced) for merge in round_trip(trainer.merges)] == [(m, m.forced) for m in trainer.merges]
    assert round_trip(trainer.bans)[0].left == trainer.bans[0].left
    assert round_trip(wb.ByteTokenizer(7)).max_seq_len == 7
    assert dict(round_trip(wb.count_pieces(TEXTS))) == dict(wb.count_pieces(TEXTS))
    assert str(round_trip(wb.ConfigError("broken"))) == "broken"
