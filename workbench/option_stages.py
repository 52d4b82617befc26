from typing import Any

from workbench.schemes import SCHEMES


def schemes_with(option: Any) -> Any:  # TEMPORARY
    return [scheme for scheme in SCHEMES.values() if option in scheme.options]


from workbench.parameters import scheme_options as all_options  # MOVED  # noqa  # fmt: skip  # isort: skip
from workbench.parameters import stage_options as stage_options  # MOVED  # noqa  # fmt: skip  # isort: skip
from workbench.options import with_stated_ids as with_companions  # MOVED  # noqa  # fmt: skip  # isort: skip
