from workbench.text.vocabulary import TextVocabulary as TextVocabulary  # MOVED  # noqa  # fmt: skip  # isort: skip
