"""unitoken's files in GPT-2's spelling. They have the same names, and the same reader."""

from workbench.text.definition import Definition
from workbench.text.formats import uni, writing
from workbench.text.pipeline.gpt2_alphabet import spell

FILES = uni.FILES

looks_like = uni.looks_like
read = uni.read
check = writing.check_bare_bytes


def write(definition: Definition, name: str) -> writing.Written:
    return uni.write_spelled(definition, f"{name}[u8]", spell)
