from workbench.actions.processor import patch_lerobot as patch_lerobot  # MOVED  # noqa  # fmt: skip  # isort: skip
