from workbench.analysis.actions import fit_settings as terms_of  # MOVED  # noqa  # fmt: skip  # isort: skip
