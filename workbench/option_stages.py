from typing import Any

from workbench.schemes import SCHEMES


def schemes_with(option: Any) -> Any:  # TEMPORARY
    return [scheme for scheme in SCHEMES.values() if option in scheme.options]
