from workbench.text.vocabulary import SPECIAL_IDS as SPECIAL_IDS  # MOVED  # noqa  # fmt: skip  # isort: skip
from workbench.text.vocabulary import UNK as UNK  # MOVED  # noqa  # fmt: skip  # isort: skip
