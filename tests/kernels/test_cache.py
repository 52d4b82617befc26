"""The disk cache, and what happens without it. Each case runs a tiny kernel in a copy of the package."""

import ast
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import workbench
from workbench.kernels import sources

pytestmark = pytest.mark.thorough
PACKAGE = Path(workbench.__file__).parent
HELPER = """
from workbench.kernels.jit import helper

@helper
def bonus():
    return 1000
"""
KERNEL = """
import numpy as np

from workbench.kernels.intrinsics import copy_16_bytes, load_word, lowest_of_16, prefetch
from workbench.kernels.jit import kernel
from workbench.tiny_helper import bonus

@kernel
def compute(source, target, keys):
    prefetch(source, 99)
    copy_16_bytes(target, 0, source, 1)
    return bonus() + ~(load_word(target[8:], 0) >> 57) + lowest_of_16(keys, 1)

def answer():
    source = np.zeros(17, np.uint8)
    source[16] = 0x80
    return compute(source, np.ones(16, np.uint8), np.int32([-9, *range(14, -2, -1), -9]))
"""
ANSWER = 1062


class Install:
    def __init__(self, folder):
        self.folder = folder
        self.package = folder / "workbench"
        self.environment = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")}
        self.environment |= {"PYTHONPATH": str(folder), "PYTHONDONTWRITEBYTECODE": "1"}

    def python(self, code):
        command = [sys.executable, "-W", "error", "-c", code]
        done = subprocess.run(command, cwd=self.folder, env=self.environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done

    def run(self, first=""):
        """The kernel's answer, and whether it was compiled rather than loaded."""
        report = "print(answer(), sum(compute.stats.cache_misses.values()))"
        done = self.python(f"{first}\nfrom workbench.tiny import answer, compute\n{report}")
        answer, n_misses = map(int, done.stdout.split())
        return answer, "compiled" if n_misses else "loaded"

    def files(self, pattern="*.nb[ic]*"):
        return sorted(self.package.rglob(pattern))

    def edit_helper(self):
        (self.package / "tiny_helper.py").write_text(HELPER.replace("1000", "2000"))


@pytest.fixture(scope="module")
def warm_folder(tmp_path_factory):
    install = Install(tmp_path_factory.mktemp("warm"))
    shutil.copytree(PACKAGE, install.package, ignore=shutil.ignore_patterns("__pycache__"))
    (install.package / "tiny_helper.py").write_text(HELPER)
    (install.package / "tiny.py").write_text(KERNEL)
    assert install.run() == (ANSWER, "compiled")
    return install.folder


@pytest.fixture
def install(warm_folder, tmp_path):
    """With the kernel in its cache."""
    return Install(shutil.copytree(warm_folder, tmp_path / "install"))


def test_neither_import_order_nor_an_edit_to_plain_python_compiles_again(install):
    with (install.package / "cli.py").open("a") as file:
        file.write("# an edit\n")
    assert install.run("import workbench.kernels.pair_training") == (ANSWER, "loaded")


def test_a_kernel_outside_the_package_leaves_ours_in_the_cache(install):
    (install.folder / "outside.py").write_text(HELPER)
    assert install.run("import outside") == (ANSWER, "loaded")


def test_an_edit_to_another_files_helper_is_noticed_and_stale_files_go(install):
    stale = install.files()
    install.edit_helper()
    assert install.run() == (ANSWER + 1000, "compiled")
    assert len(install.files()) == len(stale) == 2
    assert not set(stale) & set(install.files())
    assert install.run() == (ANSWER + 1000, "loaded")


def test_an_edit_between_the_start_and_an_import_is_noticed(install):
    edit = f"open('workbench/tiny_helper.py', 'w').write({HELPER.replace('1000', '2000')!r})"
    assert install.run(f"import workbench.kernels.jit; {edit}") == (ANSWER + 1000, "compiled")
    (install.package / "tiny_helper.py").write_text(HELPER)
    assert install.run()[0] == ANSWER


def test_bounds_checks_are_not_skipped_by_loading_unchecked_code(install):
    install.environment["NUMBA_BOUNDSCHECK"] = "1"
    assert install.run() == (ANSWER, "compiled")


DAMAGE = {
    "empty": lambda data: b"",
    "cut": lambda data: data[: len(data) // 2],
    "zeroed inside": lambda data: data[:-200].ljust(len(data) - 100, b"\0") + data[-100:],
}


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
def test_a_damaged_file_is_compiled_again_and_mended(install, suffix, damage):
    (path,) = install.files(f"*.{suffix}")
    path.write_bytes(DAMAGE[damage](path.read_bytes()))
    assert install.run() == (ANSWER, "compiled")
    assert install.run() == (ANSWER, "loaded")


def test_a_file_that_holds_another_variant_is_not_loaded(install):
    install.environment["NUMBA_BOUNDSCHECK"] = "1"
    install.run()
    unchecked, checked = install.files("*.nbc")
    shutil.copy(unchecked, checked)
    assert install.run() == (ANSWER, "compiled")


def test_files_that_can_be_neither_read_nor_replaced_are_done_without(install):
    for path in install.files():
        path.unlink()
        path.mkdir()
    assert install.run() == (ANSWER, "compiled")


def test_a_full_disk_does_not_stop_the_work(install):
    pytest.importorskip("resource")
    install.edit_helper()
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))"
    assert install.run(limit) == (ANSWER + 1000, "compiled")
    assert install.run() == (ANSWER + 1000, "compiled")


@pytest.mark.skipif(os.name == "nt", reason="Windows does not take its cache folder from the environment")
def test_training_needs_no_writable_folder(install):
    """A file stands where each folder would be made, which stops even root."""
    shutil.rmtree(install.package / "__pycache__")
    for init in install.files("__init__.py"):
        init.with_name("__pycache__").touch()
    no_folder = str(install.package / "__pycache__")
    install.environment |= {"HOME": no_folder, "XDG_CACHE_HOME": no_folder}
    done = install.python("import workbench as wb; print(wb.FlatBPETrainer([[[1], [1]]], bins=[2]).step().id)")
    assert done.stdout == "2\n"
    assert done.stderr.count("set NUMBA_CACHE_DIR") == 1
    assert install.files() == []


# Numba needs these itself, so each is hidden only from us.
REFUSE_OPTIONS = """
from numba.core.registry import cpu_target
parse = cpu_target.options.parse_as_flags
def refuse(flags, options):
    are_ours = len(options) == 1 or "nogil" in options
    if are_ours and options.keys() & {names}:
        raise KeyError("Unrecognized options")
    return parse(flags, options)
cpu_target.options.parse_as_flags = refuse
"""
HIDE_CACHE = """
import sys
from numba.core import caching, dispatcher
def only_for_numba(self):
    if not sys._getframe(1).f_globals["__name__"].startswith("numba."):
        raise AttributeError("_cache")
    return caching.NullCache()
dispatcher.Dispatcher._cache = property(only_for_numba, lambda self, cache: None)
"""
HIDE_WHILE_IMPORTING = """
from numba import extending
from numba.core import caching, event
places = [(extending, "intrinsic"), (caching, "FunctionCache"), (event, "register"), (event, "Listener")]
hidden = [(module, name, vars(module).pop(name)) for module, name in places]
import workbench.tiny
for module, name, value in hidden:
    setattr(module, name, value)
"""
CHANGE_GENERATOR = """
import sys
from numba.core.base import BaseContext
make_array = BaseContext.make_array
def only_for_numba(self, kind):
    if not sys._getframe(1).f_globals["__name__"].startswith("numba."):
        raise TypeError("make_array() takes other arguments")
    return make_array(self, kind)
BaseContext.make_array = only_for_numba
"""
CACHING = "from numba.core import caching\n"
BROKEN_HOOKS = {
    "no options": (REFUSE_OPTIONS.format(names={"_nrt", "no_cpython_wrapper", "no_cfunc_wrapper"}), "loaded"),
    "no intrinsics or events": (HIDE_WHILE_IMPORTING, "loaded"),
    "another code generator": (CHANGE_GENERATOR, "loaded"),
    "no place for a cache": (HIDE_CACHE, "compiled"),
    "no cache classes": (CACHING + "del caching.IndexDataCacheFile, caching.CompileResultCacheImpl", "compiled"),
    "other cache calls": (CACHING + "caching.IndexDataCacheFile.load = lambda self: None", "compiled"),
}


@pytest.mark.parametrize("name", BROKEN_HOOKS)
def test_a_numba_without_our_hooks_gives_right_and_fresh_results(install, name):
    breaking, second_time = BROKEN_HOOKS[name]
    assert install.run(breaking)[0] == ANSWER
    install.edit_helper()
    assert install.run(breaking) == (ANSWER + 1000, "compiled")
    assert install.run(breaking) == (ANSWER + 1000, second_time)


def test_this_numba_has_our_hooks(install):
    """Falling back is silent and slow, so an upgrade that causes it should be seen here."""
    code = """
from numba.core.dispatcher import Dispatcher
from workbench.kernels.intrinsics import prefetch
print(isinstance(prefetch, Dispatcher))
from workbench.kernels.heap import push
print(*push.targetoptions)
"""
    is_twin, *options = install.python(code).stdout.split()
    assert is_twin == "False"
    assert {"_nrt", "no_cpython_wrapper", "no_cfunc_wrapper", "forceinline"} <= set(options)


def names_in_compiled_code(tree):
    for function in ast.walk(tree):
        if not isinstance(function, ast.FunctionDef):
            continue
        decorators = {ast.unparse(each) for each in function.decorator_list}
        if decorators & {"kernel", "helper", "inlined"}:
            body = ast.Module(function.body, [])
            yield from (node.id for node in ast.walk(body) if isinstance(node, ast.Name))


def test_compiled_code_takes_nothing_from_a_file_outside_the_digest():
    """A constant is frozen into the machine code, so an edit to it would go unnoticed."""
    watched = sources.kernel_sources(str(PACKAGE))
    n_checked = 0
    for path in PACKAGE.rglob("*.py"):
        tree = ast.parse(path.read_bytes())
        used = set(names_in_compiled_code(tree))
        assert not used or str(path) in watched
        for node in ast.walk(tree):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("workbench"):
                origin = PACKAGE.parent / f"{node.module.replace('.', '/')}.py"
                for name in used & {alias.asname or alias.name for alias in node.names}:
                    assert str(origin) in watched, f"{path.name} compiles in {name}"
                    n_checked += 1
    assert n_checked > 20
