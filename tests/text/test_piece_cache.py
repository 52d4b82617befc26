import gc
import multiprocessing
import random
import sys
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import naive
import pytest
from interrupts import interrupted

import workbench as wb
from workbench.text import piece_cache
from workbench.text.bpe import encoder, short_texts


def words(n, seed):
    """Texts in which most words are new, and some are longer than a key."""
    rng = random.Random(seed)
    return [" ".join("".join(rng.choices("abcdeé", k=rng.randint(1, 20))) for _ in range(20)) for _ in range(n)]


@pytest.fixture(scope="module")
def trainer():
    return wb.TextTrainer(words(20, 0)).train(300)


@pytest.fixture(scope="module")
def encoded():
    """Texts and their ids by the naive encoder."""
    model = naive.BPE(naive.count(words(20, 0))).train(44)
    return {text: model.encode(text) for text in words(800, 1)}


def batch_ids(tokenizer, texts):
    return [row.tolist() for row in tokenizer.encode_batch(texts)]


@pytest.mark.kernels
@pytest.mark.parametrize("max_pieces", [piece_cache._MAX_PIECES, 3000])
def test_what_was_encoded_before_changes_no_id(trainer, encoded, max_pieces, monkeypatch):
    monkeypatch.setattr(piece_cache, "_MAX_PIECES", max_pieces)
    tokenizer = trainer.tokenizer()
    rng = random.Random(0)
    for _ in range(30):
        texts = rng.sample(list(encoded), 100)
        ids = batch_ids(tokenizer, texts) if rng.random() < 0.3 else list(map(tokenizer.encode, texts))
        assert ids == [encoded[text] for text in texts]


def test_a_result_is_the_callers_own(trainer, encoded):
    tokenizer = trainer.tokenizer()
    text, ids = next(iter(encoded.items()))
    tokenizer.encode_batch([text])[0][:] = 0
    tokenizer.encode(text).clear()
    assert [tokenizer.encode(text)] == batch_ids(tokenizer, [text]) == [ids]


@pytest.mark.parametrize("in_batch", [False, True])
def test_all_tokenizers_together_keep_within_the_bound(trainer, encoded, in_batch, monkeypatch):
    monkeypatch.setattr(piece_cache, "MAX_IDLE_BYTES", 12 << 20)
    tokenizers = [trainer.tokenizer() for _ in range(12)]
    for tokenizer in tokenizers:
        tokenizer.encode_batch([""])
    tracemalloc.start()
    try:
        for tokenizer in tokenizers:
            ids = batch_ids(tokenizer, list(encoded)) if in_batch else list(map(tokenizer.encode, encoded))
            assert ids == list(encoded.values())
        del ids
        gc.collect()
        held = tracemalloc.get_traced_memory()[0]
        del tokenizers, tokenizer
        gc.collect()
        freed = held - tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
    assert 4 << 20 < freed < 12 << 20


def test_many_tokenizers_that_each_encode_a_word_keep_within_the_bound(trainer, monkeypatch):
    monkeypatch.setattr(piece_cache, "MAX_IDLE_BYTES", 12 << 20)
    tokenizers = [trainer.tokenizer(n_merges) for n_merges in range(30)]
    trainer.tokenizer().encode("word")
    tracemalloc.start()
    try:
        for tokenizer in tokenizers:
            tokenizer.encode("word")
        held = tracemalloc.get_traced_memory()[0]
        for tokenizer in tokenizers:
            tokenizer.encoder._caches.idle.clear()
        freed = held - tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
    assert 8 << 20 < freed < 12 << 20


def test_threads_share_a_tokenizer_whose_caches_come_and_go(trainer, encoded, monkeypatch):
    monkeypatch.setattr(piece_cache, "MAX_IDLE_BYTES", 4 << 20)
    tokenizer = trainer.tokenizer()

    def work(seed):
        texts = random.Random(seed).sample(list(encoded), 300)
        ids = batch_ids(tokenizer, texts) if seed % 3 == 0 else list(map(tokenizer.encode, texts))
        return ids == [encoded[text] for text in texts] and list(map(tokenizer.decode, ids)) == texts

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    try:
        with ThreadPoolExecutor(6) as pool:
            assert all(pool.map(work, range(48)))
    finally:
        sys.setswitchinterval(interval)


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="this system cannot fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_fork_in_the_middle_of_encoding_can_encode(trainer, encoded):
    tokenizer = trainer.tokenizer()
    texts = list(encoded)[:200]
    expected = [encoded[text] for text in texts]
    assert list(map(tokenizer.encode, texts)) == batch_ids(tokenizer, texts) == expected
    done = threading.Event()

    def keep_encoding():
        for seed in count(2):
            tokenizer.encode_batch(words(20, seed))
            list(map(tokenizer.encode, words(20, -seed)))
            if done.is_set():
                return

    def in_child():
        sys.exit(list(map(tokenizer.encode, texts)) != expected or batch_ids(tokenizer, texts) != expected)

    with ThreadPoolExecutor(1) as pool:
        busy = pool.submit(keep_encoding)
        try:
            for _ in range(10):
                child = multiprocessing.get_context("fork").Process(target=in_child, daemon=True)
                child.start()
                child.join(60)
                assert child.exitcode == 0
        finally:
            done.set()
        busy.result()


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="this system cannot fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_fork_in_the_middle_of_a_first_call_can_encode(trainer, monkeypatch):
    expected = trainer.tokenizer().encode("word")
    tokenizer = trainer.tokenizer()
    is_inside, has_forked = threading.Event(), threading.Event()

    def held_up(*arguments):
        if not is_inside.is_set():
            is_inside.set()
            has_forked.wait()
        return short_texts.with_short_way(*arguments)

    def in_child():
        sys.exit(tokenizer.encode("word") != expected)

    monkeypatch.setattr(encoder, "with_short_way", held_up)
    with ThreadPoolExecutor(1) as pool:
        first = pool.submit(tokenizer.encode, "word")
        assert is_inside.wait(60)
        child = multiprocessing.get_context("fork").Process(target=in_child, daemon=True)
        child.start()
        has_forked.set()
        child.join(60)
        assert child.exitcode == 0 and first.result() == expected


def test_ctrl_c_on_any_line_leaves_no_cache_half_changed(trainer, encoded):
    texts = list(encoded)[:3]
    files = {module.__file__ for module in (piece_cache, short_texts, encoder)}
    for n_lines in count():
        tokenizer = trainer.tokenizer()
        arrived = interrupted(lambda own=tokenizer: (own.encode(texts[0]), own.encode_batch(texts)), n_lines, files)
        assert list(map(tokenizer.encode, texts)) == batch_ids(tokenizer, texts) == [encoded[text] for text in texts]
        if not arrived:
            break
    assert n_lines > 100
