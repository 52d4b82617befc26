from workbench.text.corpus.text_corpus import Documents as Documents  # MOVED  # noqa  # fmt: skip  # isort: skip
from workbench.text.corpus.text_corpus import TextCorpus as TextCorpus  # MOVED  # noqa  # fmt: skip  # isort: skip
from workbench.text.corpus.text_corpus import as_corpus as as_corpus  # MOVED  # noqa  # fmt: skip  # isort: skip
from workbench.text.corpus.text_corpus import restore_corpus as restore_corpus  # MOVED  # noqa  # fmt: skip  # isort: skip
