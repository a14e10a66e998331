"""What `./dev dist` makes works away from the checkout and the build's environments."""

import functools
import importlib.metadata
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import zipfile
from pathlib import Path

import pytest
import tomllib
from packaging.requirements import Requirement
from support import processes
from support.daemon_process import DaemonProcess
from support.processes import ROOT, eventually, is_gone

import tensord as td

pytestmark = [pytest.mark.timeout(900), pytest.mark.xdist_group("dev")]

BARE = {"PATH": "/usr/bin:/bin"}
PLATFORM = f"{td.__version__}-linux-x86_64"

run = functools.partial(processes.run, env=BARE)


@pytest.fixture(scope="module")
def dist(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    run(ROOT / "dev", "dist", folder, env=None)
    for archive in folder.glob("*.tar.gz"):
        run("tar", "-xf", archive, "-C", folder)
    yield folder
    shutil.rmtree(folder)


def assert_self_contained(binary):
    assert os.environ["TENSORD_BUILD_PREFIX"] not in run("ldd", binary)


@pytest.fixture(scope="module")
def venv(dist):
    venv = dist / "venv"
    run(sys.executable, "-m", "venv", "--without-pip", venv)
    python = venv / "bin/python"
    run(
        sys.executable,
        "-m",
        "pip",
        "--python",
        python,
        "install",
        "--no-deps",
        "--no-compile",
        *dist.glob("*.whl"),
    )
    (packages,) = venv.glob("lib/*/site-packages")
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    assert_self_contained(packages / "tensord_server/bin/tensord")
    return venv


@pytest.mark.timeout(600)
@pytest.mark.parametrize("has_compiler", [True, False])
def test_the_wheels_train_a_pytorch_model(venv, toolchain, tmp_path, sampler, has_compiler):
    (example,) = re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.S)
    env = {"HOME": str(tmp_path), **(toolchain if has_compiler else {"PATH": str(tmp_path)})}
    if has_compiler and not sampler.is_full:  # The built core serves, if the sources are the same.
        env["TENSORD_CACHE"] = os.environ["TENSORD_CACHE"]
    command = venv / "bin/python", "-c", f"{example}print(bool(tensord.torch._native.core))"
    assert run(*command, env=env, cwd=tmp_path) == f"[2.0, -1.0, 3.0]\n{has_compiler}\n"


def test_the_wheels_train_the_digits_with_a_daemon_that_ends_with_its_parent(dist, venv):
    python = venv / "bin/python"
    assert run(venv / "bin/tensord", "--version").split() == ["tensord", td.__version__]
    assert run(venv / "bin/tensorctl", "--version").split() == ["tensorctl", td.__version__]
    hooks = "import importlib.metadata as m; print(*m.entry_points(group='torch.backends').names)"
    assert run(python, "-c", hooks) == "\n"
    assert run(venv / "bin/tensorctl", "run", "--", "-c", hooks) == "tensord\n"
    last_line = run(python, shutil.copy(ROOT / "examples/digits.py", dist), cwd=dist).split()[-1]
    assert float(last_line.removesuffix("%")) >= 95
    code = (
        "import os, tensord; print(tensord.connect()._client.private_daemon._process.pid);"
        "os.kill(os.getpid(), 9)"
    )
    pid = subprocess.run([python, "-uc", code], env=BARE, cwd=dist, capture_output=True).stdout
    eventually(lambda: is_gone(int(pid)))


def test_the_clients_wheel_is_pure_and_the_daemons_has_its_licences(dist):
    with zipfile.ZipFile(dist / f"tensord-{td.__version__}-py3-none-any.whl") as wheel:
        code = {name for name in wheel.namelist() if ".dist-info" not in name}
    source = ROOT / "client/python"
    files = {p for p in source.rglob("*.*") if p.suffix in (".py", ".cc", ".h", ".typed")}
    assert code == {str(p.relative_to(source)) for p in files}
    with zipfile.ZipFile(next(dist.glob("tensord_server-*-manylinux_2_28_x86_64.whl"))) as wheel:
        credited = {name.split("/")[3] for name in wheel.namelist() if "/third_party/" in name}
        texts = {name.split("/", 3)[-1]: name for name in wheel.namelist()}
        assert b"GNU GENERAL PUBLIC LICENSE" in wheel.read(texts["libstdcxx/GPL-3.0.txt"])
        assert b"GNU LESSER GENERAL PUBLIC LICENSE" in wheel.read(texts["libgcc/LGPL-2.1.txt"])
    assert credited >= {
        "gperftools",
        "libgrpc",
        "libopenblas",
        "onednn",
        "openssl",
        "kissfft",
        "nlohmann_json",
    }


def test_the_archive_runs_where_it_is_unpacked(dist):
    folder = dist / f"tensord-{PLATFORM}/bin"
    assert_self_contained(folder / "tensord")
    with DaemonProcess(env={"PATH": str(folder)}) as daemon, td.connect(daemon.address):
        assert td.linalg.inv(td.eye(2) * 2).tolist() == [[0.5, 0], [0, 0.5]]


@pytest.fixture
def toolchain():
    """The system's compiler if there is one, as it would be a user's."""
    ours = f"{os.environ['TENSORD_BUILD_PREFIX']}/bin/x86_64-conda-linux-gnu-g++"
    tools = f"{os.environ['TENSORD_DEPLOY_PREFIX']}/bin"
    return {
        "PATH": f"{BARE['PATH']}:{tools}",
        "CXX": shutil.which("g++", path=BARE["PATH"]) or ours,
    }


def test_a_cmake_project_builds_against_the_cpp_client(dist, daemon, toolchain, tmp_path):
    prefix = f"-DCMAKE_PREFIX_PATH={dist}/tensord-cpp-{PLATFORM}"
    run("cmake", "-S", ROOT / "examples", "-B", tmp_path, prefix, env=toolchain)
    run("cmake", "--build", tmp_path, env=toolchain)
    assert float(run(tmp_path / "spiral", daemon.address).split()[-1].removesuffix("%")) >= 95


def test_the_manuals_cpp_builds_with_pkg_config_and_prints_what_it_says(dist, daemon, toolchain):
    code = "".join(re.findall(r"```cpp\n(.*?)```", (ROOT / "docs/cpp.md").read_text(), re.DOTALL))
    (dist / "manual.cc").write_text(code)
    pkg_config = Path(os.environ["TENSORD_BUILD_PREFIX"], "bin/pkg-config")
    search = {**BARE, "PKG_CONFIG_PATH": f"{dist}/tensord-cpp-{PLATFORM}/lib/pkgconfig"}
    flags = run(pkg_config, "--cflags", "--libs", "tensord", env=search).split()
    run(toolchain["CXX"], "-std=c++20", "manual.cc", *flags, "-o", "manual", cwd=dist)
    printed = run(dist / "manual", env={"TENSORD_ADDRESS": daemon.address})
    assert printed.splitlines() == re.findall(r"cout.*  // (.*)", code)


def test_the_cuda_extra_accepts_the_wheels_that_pytorch_pins():
    project = tomllib.loads((ROOT / "server/pyproject.toml").read_text())["project"]
    for wanted in map(Requirement, project["optional-dependencies"]["cuda"]):
        assert importlib.metadata.version(wanted.name) in wanted.specifier
