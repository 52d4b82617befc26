from workbench.analysis.inputs import terms_of as terms_of  # MOVED  # noqa  # fmt: skip  # isort: skip
