from workbench.actions.cells.serializer import Serializer as Serializer  # MOVED  # noqa  # fmt: skip  # isort: skip
