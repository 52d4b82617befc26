from workbench.text.vocabulary import Alphabet as Alphabet  # MOVED  # noqa  # fmt: skip  # isort: skip
from workbench.text.vocabulary import BYTES as BYTES  # MOVED  # noqa  # fmt: skip  # isort: skip
from workbench.text.vocabulary import BYTE_PIECES as BYTE_PIECES  # MOVED  # noqa  # fmt: skip  # isort: skip
from workbench.text.vocabulary import BYTE_TOKENS as BYTE_TOKENS  # MOVED  # noqa  # fmt: skip  # isort: skip
from workbench.text.vocabulary import CHARACTERS as CHARACTERS  # MOVED  # noqa  # fmt: skip  # isort: skip
