"""Analysing text does not pay for the kernels of actions."""

import subprocess
import sys


def test_measuring_text_loads_no_kernel_for_actions():
    code = (
        "import sys, workbench as wb; wb.plots.coverage(wb.ByteTokenizer(), ['text']);"
        "print(*(name for name in sys.modules if name.startswith('workbench.')))"
    )
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "workbench.analysis.metrics" in loaded
    with_kernels = tuple(f"workbench.actions.{name}" for name in ("cells", "masks", "levels", "set_bpe", "tube"))
    assert [name for name in loaded if name.startswith(with_kernels)] == []
