"""The kernel cache, tried in fresh processes on a copy of the runtime with two small kernel files."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import oddrow

CALLEE = "from oddrow.runtime.jit import inlined\n@inlined\ndef answer():\n    return {}\n"
CALLER = """
from oddrow.callee import answer
from oddrow.runtime.jit import kernel
@kernel
def ask():
    return answer()
"""


@pytest.fixture
def package(tmp_path):
    source, copy = Path(oddrow.__file__).parent, tmp_path / "oddrow"
    shutil.copytree(source / "runtime", copy / "runtime", ignore=shutil.ignore_patterns("__pycache__"))
    (copy / "__init__.py").touch()
    (copy / "callee.py").write_text(CALLEE.format(1))
    (copy / "caller.py").write_text(CALLER)
    return copy


def ask(package, setup="", **variables):
    """The kernel's answer, and whether the process said that it was compiling."""
    environment = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    environment |= {"XDG_CACHE_HOME": str(package.parent / "cache"), **variables}
    command = [sys.executable, "-B", "-c", f"{setup}\nfrom oddrow.caller import ask; print(ask())"]
    done = subprocess.run(command, cwd=package.parent, env=environment, capture_output=True, text=True, check=True)
    return int(done.stdout), "compiling" in done.stderr


def test_the_cache_is_used_until_a_callee_in_another_file_changes(package):
    assert ask(package) == (1, True)
    assert ask(package) == (1, False)
    (package / "callee.py").write_text(CALLEE.format(2))
    full_disk = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))"
    assert ask(package, full_disk if os.name == "posix" else "") == (2, True)
    assert ask(package)[0] == 2
    assert len(list((package / "__pycache__").iterdir())) == 1


def test_a_truncated_file_is_written_again(package):
    ask(package)
    (file,) = (package / "__pycache__").iterdir()
    file.write_bytes(file.read_bytes()[:500])
    assert [ask(package) for _ in range(2)] == [(1, True), (1, False)]


def test_kernels_in_a_zip_file_are_cached(package):
    archive = shutil.make_archive(package.parent / "bundle", "zip", package.parent, "oddrow")
    shutil.rmtree(package)
    variables = {"PYTHONPATH": archive, "NUMBA_CACHE_DIR": str(package.parent / "kept")}
    assert [ask(package, **variables) for _ in range(2)] == [(1, True), (1, False)]


@pytest.mark.skipif(sys.platform != "linux", reason="the user's cache folder is set differently elsewhere")
def test_a_read_only_install_uses_the_users_cache_or_none(package):
    # A file in a folder's place stops even root from writing there.
    (package / "__pycache__").touch()
    assert ask(package, XDG_CACHE_HOME=str(package / "__pycache__")) == (1, True)
    assert [ask(package) for _ in range(2)] == [(1, True), (1, False)]
