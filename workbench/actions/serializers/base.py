from workbench.actions.serializer import Serializer as Serializer  # MOVED  # noqa  # fmt: skip  # isort: skip
