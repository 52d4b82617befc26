"""The kernel that runs a report: this very Python, whatever kernels Jupyter has been told of."""

import sys

from jupyter_client.kernelspec import KernelSpec
from jupyter_client.manager import AsyncKernelManager


class OwnKernel(AsyncKernelManager):
    @property
    def kernel_spec(self) -> KernelSpec:
        command = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
        return KernelSpec(argv=command, language="python", display_name="BPE Workbench")

    async def _async_interrupt_kernel(self) -> None:
        """Jupyter interrupts before it shuts down, and a kernel that is just ending its last cell prints that."""
        if not self.shutting_down:
            await super()._async_interrupt_kernel()
