import json
import os
import runpy
import subprocess
import sys
from pathlib import Path

WORKLOAD = str(Path(__file__).with_name("workload.py"))


def run_without_jit(*arguments):
    command = [sys.executable, "-W", "error", *arguments]
    environment = os.environ | {"NUMBA_DISABLE_JIT": "1"}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    assert "Compiling" not in done.stderr
    return json.loads(done.stdout)


def test_every_scheme_and_split_gives_what_compiled_code_gives():
    interpreted = run_without_jit(WORKLOAD)
    compiled = runpy.run_path(WORKLOAD)["results"]()
    assert interpreted.keys() == compiled.keys()
    for name, expected in compiled.items():
        assert interpreted[name] == expected, name


def test_narrow_integers_are_widened_and_marked_results_wrap_around():
    code = """
import numpy as np
from workbench.kernels.jit import int64, kernel, uint64

@kernel
def compute(small, records):
    records[0]["n"] += 1
    return [small[0] << 8, records[0]["n"] * 4, sum(small), int64(small[0] << 56), uint64(-small[1])]

print(compute(np.array([255, 1], np.uint8), np.array([(2**30,)], [("n", np.int32)])))
"""
    assert run_without_jit("-c", code) == [255 << 8, 2**32 + 4, 256, -(2**56), 2**64 - 1]
