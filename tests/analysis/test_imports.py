import subprocess
import sys


def test_measuring_text_loads_no_kernel_for_actions():
    code = (
        "import sys, workbench as wb; wb.plots.coverage(wb.ByteTokenizer(), ['text']);"
        "print(*(name for name in sys.modules if name.startswith('workbench.')))"
    )
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "workbench.analysis.metrics" in loaded
    with_kernels = (
        "workbench.actions.serializers",
        "workbench.actions.trainers",
        "workbench.actions.quantizers.levels",
    )
    assert [name for name in loaded if name.startswith(with_kernels)] == []
