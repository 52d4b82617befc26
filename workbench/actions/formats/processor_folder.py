from workbench.actions.processor_folder import check_needs_no_start as check  # MOVED  # noqa  # fmt: skip  # isort: skip
