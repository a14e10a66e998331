"""What was written against a release, or stored by one, works with this tree."""

import os
import pickle
import shutil
import subprocess
import sys

import pytest
from support.compare import dtype_name
from support.processes import ROOT, run

import tensord as td
from compat import stored, surface
from compat.releases import COMMITS, check_out, folder_of

each_release = pytest.mark.parametrize("release", COMMITS)


@each_release
def test_the_protocol_has_no_breaking_change(release, tmp_path):
    check_out(release, tmp_path, "proto")
    run("buf", "breaking", ROOT / "proto", "--against", tmp_path / "proto")


@each_release
def test_the_public_surface_has_only_grown(release):
    released = (folder_of(release) / "surface.txt").read_text().splitlines()
    assert {line.split()[0] for line in released} == {
        *"cpp flag metric op python tensorctl".split()
    }
    assert surface.broken(released, surface.listing()) == []


@pytest.mark.parametrize(
    ("current", "holds"),
    [
        ("python f 0:x 1:y=1 z=None", True),
        ("python f 0:x=0 1:y=1 2:z=None w=2", True),
        ("python g 0:x 1:y=1 z=None", False),
        ("python f 0:x 1:y=1", False),
        ("python f 0:input 1:y=1 z=None", False),
        ("python f 0:x 1:y=2 z=None", False),
        ("python f 0:x 1:y z=None", False),
        ("python f 0:x y=1 z=None", False),
        ("python f 0:x 1:w=0 2:y=1 z=None", False),
        ("python f 0:x 1:y=1 z=None w", False),
    ],
)
def test_a_change_to_the_surface_is_told_from_a_break(current, holds):
    assert (surface.broken(["python f 0:x 1:y=1 z=None"], [current]) == []) == holds


def spelled(value):
    if isinstance(value, dict):
        return [(key, spelled(each)) for key, each in value.items()]
    dtype, array = (dtype_name(value), value) if td.is_tensor(value) else value
    return dtype, tuple(array.shape), array.tolist()


@each_release
def test_a_data_folder_opens_whole_and_takes_changes(release, tmp_path):
    folder = shutil.copytree(folder_of(release) / "data", tmp_path / "data")
    for _ in range(2):
        with stored.daemon_on(folder, tmp_path) as daemon:
            for name, (owner, public, value) in stored.RESIDENTS.items():
                with td.connect(daemon.address, token=stored.TOKENS[owner]):
                    entry = td.published()[name]
                    assert (entry.owner, entry.public, entry.problem) == (owner, public, None)
                    assert spelled(td.lookup(name)) == spelled(value)
                    td.publish(f"later, by {owner}", td.ones(1))


def environment_of(release, folder):
    check_out(release, folder, "client/python", "tests", "pyproject.toml")
    return {**os.environ, "PYTHONPATH": str(folder / "client/python"), "TENSORD_ADDRESS": ""}


@each_release
@pytest.mark.timeout(1800)
def test_a_released_client_passes_its_own_tests_on_this_daemon(release, tmp_path, sampler):
    files = ["parity", "resident", "torch_device"]
    chosen = "test_case or test_what_is_published or test_a_compiled_model"
    if sampler.is_full:
        files += "autograd exchange files jit nn pipelining reconnecting tensor transforms".split()
        chosen = f"not test_torch_device and not cpp and not test_resident or {chosen}"
    paths = [f"tests/test_{name}.py" for name in files]
    env = environment_of(release, tmp_path)
    assert " passed" in run(
        sys.executable, "-m", "pytest", *paths, "-k", chosen, env=env, cwd=tmp_path
    )


PICKLE = """
import pickle, sys, tensord as td, tensord.array_api, tensord.nn.functional as F
model = td.nn.Linear(2, 1)
model.activation = td.relu
td.nn.init.ones_(model.weight), td.nn.init.zeros_(model.bias)
modules = td, td.nn, F, td.optim, td.linalg, td.fft, td.autograd, td.cuda, td.array_api
named = [getattr(module, name) for module in modules for name in module.__all__]
named = [x for x in named if callable(x) and "<" not in getattr(x, "__qualname__", "<")]
def can_pickle(x):
    try:
        return pickle.dumps(x)
    except pickle.PicklingError:
        return False
values = td.tensor([3, 1], dtype=td.bfloat16).sort(), model, list(filter(can_pickle, named))
sys.stdout.buffer.write(pickle.dumps(values))
"""


@each_release
def test_pickles_of_tensors_models_and_functions_load(release, tmp_path):
    data = subprocess.check_output(
        [sys.executable, "-c", PICKLE], env=environment_of(release, tmp_path)
    )
    ordered, model, functions = pickle.loads(data)
    assert (ordered.values.dtype, ordered.indices.tolist()) == (td.bfloat16, [1, 0])
    assert model.activation(model(td.tensor([2.0, 3.0]))).item() == 5
    assert len(functions) > 400 and td.jit in functions
