"""Corpora from tables, datasets and iterators."""

import pickle
import weakref
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pytest
from panel.driver import Driver

import workbench as wb
from workbench.text.corpus.text_corpus import as_corpus

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

COLUMNS = {"text": ["one one", None, "eins", "two"], "domain": ["en", "en", "de", "en"], "n": [1, 2, 3, 4]}
TEXTS = ["one one", "eins", "two"]
FRAME = pd.DataFrame(COLUMNS)
TABLES = {
    "DataFrame": lambda _: FRAME,
    "DataFrame of objects": lambda _: FRAME.astype(object),
    "DataFrame with NA": lambda _: FRAME.convert_dtypes(),
    "Table": lambda _: pa.table(COLUMNS),
    "RecordBatch": lambda _: pa.record_batch(COLUMNS),
    "records": lambda _: FRAME.to_dict("records"),
    "iterator of records": lambda _: iter(FRAME.to_dict("records")),
    "Dataset": lambda datasets: datasets.Dataset.from_dict(COLUMNS).with_format("numpy"),
    "reordered Dataset": lambda datasets: datasets.Dataset.from_pandas(FRAME[::-1]).select([3, 2, 1, 0]),
    "transformed Dataset": lambda datasets: datasets.Dataset.from_dict(
        {"old": COLUMNS["text"], "domain": COLUMNS["domain"]}
    ).with_transform(lambda rows: {"text": rows["old"], "domain": rows["domain"]}),
    "IterableDataset": lambda datasets: datasets.Dataset.from_dict(COLUMNS).to_iterable_dataset().with_format("arrow"),
}


@pytest.fixture
def datasets(require_module):
    return require_module("datasets")


@pytest.mark.parametrize("kind", TABLES)
def test_a_table_gives_its_texts_and_groups(kind, datasets):
    def table():
        return TABLES[kind](datasets)

    corpus = wb.TextCorpus(table(), column="Text", group_by="domain")
    assert list(corpus) == list(corpus) == list(wb.TextCorpus(table())) == TEXTS
    assert {name: list(group) for name, group in corpus.groups.items()} == {"en": ["one one", "two"], "de": ["eins"]}
    assert sorted(text for part in corpus.hold_out(0.5) for text in part) == sorted(TEXTS)
    assert wb.make_trainer(table()).train(258).merges == wb.TextTrainer(TEXTS).train(258).merges
    assert dict(wb.count_pieces(table())) == dict(wb.count_pieces(TEXTS))
    if kind != "transformed Dataset":  # whose lambda cannot be pickled
        assert list(pickle.loads(pickle.dumps(corpus)).groups["de"]) == ["eins"]
    with pytest.raises(ValueError, match="no column 'body'.*'text', 'domain'"):
        list(wb.TextCorpus(table(), column="body"))
    with pytest.raises(TypeError, match="expected"):
        wb.ByteTokenizer().encode_batch(table())


def test_columns_and_mappings_of_tables(datasets):
    dataset = datasets.Dataset.from_dict({"text": TEXTS})
    streamed = dataset.to_iterable_dataset()
    for column in (FRAME["text"], pa.array(TEXTS), pa.table(COLUMNS)["text"], dataset["text"], streamed["text"]):
        assert list(wb.TextCorpus(column)) == TEXTS
    assert list(wb.TextCorpus(pd.DataFrame({0: [7] * 3, 1: TEXTS}), column=1)) == TEXTS
    assert list(wb.TextCorpus(COLUMNS, column="text", group_by="domain").groups) == ["en", "de"]
    for mapping in (datasets.DatasetDict(a=dataset, b=dataset), {"a": FRAME, "b": streamed}):
        groups = wb.TextCorpus(mapping, column="text").groups
        assert list(groups["a"]) == list(groups["b"]) == TEXTS
    alike = {"text": ["a"], "url": ["b"]}
    with pytest.raises(ValueError, match="column="):
        wb.TextCorpus(alike)
    assert list(wb.TextCorpus({name: wb.TextCorpus(texts) for name, texts in alike.items()}).groups) == ["text", "url"]


def test_a_dataset_with_a_test_split_is_not_taken_whole(datasets):
    splits = datasets.DatasetDict(
        train=datasets.Dataset.from_dict({"text": ["seen"]}), test=datasets.Dataset.from_dict({"text": ["new"]})
    )
    with pytest.raises(ValueError, match=r"dataset\['train'\], or dict\(dataset\)"):
        wb.TextTrainer(splits)
    assert list(wb.TextCorpus(splits["train"])) == ["seen"]
    assert list(wb.TextCorpus(dict(splits))) == ["seen", "new"]


def test_a_table_is_never_taken_for_its_columns_names():
    tokenizer = wb.ByteTokenizer()
    longest_match = wb.LongestMatchTrainer(FRAME).tokenizer()
    for call in (tokenizer.encode_batch, tokenizer.batch, longest_match.encode_batch, longest_match.batch):
        for table in (FRAME, {"text": TEXTS}):
            with pytest.raises(TypeError, match=r"pass one column, as in table\['text'\]"):
                call(table)
    assert len(tokenizer.encode_batch(pa.table({"text": TEXTS})["text"])) == 3
    assert wb.analysis.summary(tokenizer, FRAME)["n_tokens"] == len("".join(TEXTS))
    with pytest.raises(ValueError, match=r"'title', 'body', as in wb.TextCorpus\(table, column="):
        wb.TextTrainer(pd.DataFrame({"title": ["a"], "body": ["b"]}))
    with pytest.raises(ValueError, match="expected text, not 1"):
        wb.TextCorpus(FRAME, column="n")
    driver = Driver(FRAME, held_out=0, views="corpus")
    assert list(driver.panel.corpus) == TEXTS
    driver.panel.close()


class Text(str):
    """One that can be referred to weakly."""


@pytest.mark.parametrize("as_records", [False, True])
@pytest.mark.parametrize("use", [wb.count_pieces, wb.TextTrainer, wb.LongestMatchTrainer])
def test_an_iterator_is_not_held(use, as_records):
    alive = weakref.WeakSet()
    n_alive = []

    def texts():
        for at in range(300):
            text = Text(f"document {at}")
            alive.add(text)
            n_alive.append(len(alive))
            yield {"text": text} if as_records else text

    use(texts())
    assert len(n_alive) == 300
    assert max(n_alive) < (70 if as_records else 5)  # `tee` frees records in blocks of 57


def test_a_trainer_of_an_iterator_is_measured_pickled_and_resumed():
    trainer = wb.TextTrainer(iter(TEXTS)).train(258)
    twin = pickle.loads(pickle.dumps(trainer))
    assert twin.train(260).merges == wb.resume(trainer.tokenizer(), iter(TEXTS)).train(260).merges
    driver = Driver(twin, views="coverage")
    assert dict(driver.panel.corpus) == dict(wb.count_pieces(TEXTS)) and not driver.message
    driver.panel.close()
    longest_match = pickle.loads(pickle.dumps(wb.LongestMatchTrainer(iter(TEXTS))))
    assert longest_match.step() == wb.LongestMatchTrainer(TEXTS).step()
    weighted = wb.TextTrainer({"a": iter(TEXTS), "b": iter(["xyxy"])}, weights={"b": 5})
    assert pickle.loads(pickle.dumps(weighted)).step().count == 10


@pytest.mark.parametrize(
    ("given", "remedy"),
    [
        (Path("a.txt"), "load_text reads files"),
        ([Path("a.txt")], "load_text reads files"),
        ([pd.DataFrame({"text": ["one"]})], "texts one by one"),
        ([("en", "one")], "texts one by one"),
        (["one", None], "leave out the missing"),
        (pd.DataFrame({"text": ["one", "two"], "id": [1, 2]}).to_dict(), "pass the DataFrame itself"),
    ],
)
def test_what_is_no_text_gets_advice_that_fits(given, remedy):
    with pytest.raises(TypeError, match=remedy):
        wb.TextCorpus(given)


def test_a_spent_iterator_is_never_silently_empty(datasets):
    texts = iter(TEXTS)
    corpus = wb.TextCorpus(texts)
    assert list(corpus) == list(corpus) == TEXTS
    for use in (wb.TextCorpus, wb.count_pieces):
        with pytest.raises(ValueError, match="an iterator is empty once it has been read"):
            use(texts)

    records = iter([{"text": "a"}, {"text": "b"}])
    datasets_own = datasets.Dataset.from_dict({"text": ["a", "b"]}).to_iterable_dataset()
    spent_inside = datasets_own.filter(lambda _: next(records, None) is not None)
    for corpus in (as_corpus(iter("ab"), is_read_once=True), wb.TextCorpus(spent_inside)):
        assert list(corpus) == ["a", "b"]
        with pytest.raises(ValueError, match="can be read only once"):
            list(corpus)
