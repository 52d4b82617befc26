import json
import random
import subprocess
import textwrap
from pathlib import Path

import pytest

import workbench as wb


@pytest.fixture(scope="session")
def multilingual():
    """Real text: the Unicode locale data that JupyterLab installs with Babel, then English prose and code."""
    from babel import Locale

    documents = []
    for locale in map(Locale, "ar de el fa hi ja ko ru ta th tr vi zh".split()):
        names = [*locale.languages.values(), *locale.territories.values(), *locale.currencies.values()]
        documents += [", ".join(names[at : at + 40]) + ".\n" for at in range(0, len(names), 40)]
    return [*documents, wb.load_sample("prose").preview(60_000), Path(textwrap.__file__).read_text("utf-8")]


@pytest.fixture(scope="session")
def samples(multilingual):
    """Real and random texts to encode. Peers differ in their Unicode version, so no character is a recent one."""
    import unicodedata

    old = [chr(code) for code in range(0x30000) if unicodedata.ucd_3_2_0.category(chr(code)) not in ("Cn", "Cs")]
    pools = [old, old[:1200], [*" \t\r\n\xa0\x85\u2028aZ19'./\u0301😀", "'s", "'LL", "<|endoftext|>", "<mask>", "</s>"]]
    rng = random.Random(0)
    noise = ["".join(rng.choice(rng.choice(pools)) for _ in range(rng.randrange(40))) for _ in range(400)]
    return [*multilingual[::4], multilingual[-1], *noise, "1234567 x\r\n\r\n  ", "a" * 300]


@pytest.fixture(scope="session")
def in_peer(peer_python):
    """Run code that turns `given` into `result` in the peers' environment."""

    def run(code, given):
        script = f"import json, sys\ngiven = json.load(sys.stdin)\n{textwrap.dedent(code)}\nprint(json.dumps(result))"
        done = subprocess.run([peer_python, "-c", script], input=json.dumps(given), capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout.splitlines()[-1])

    return run
