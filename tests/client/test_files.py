"""td.save and td.load, against files that NumPy and the safetensors package write and read."""

import io
import json
import os
import pickle
import sys

import numpy as np
import pytest
import safetensors.torch
import torch
from support.compare import assert_same

import tensord as td
from tensord._interop.files import transfer

BIG = np.arange(600_000).reshape(1000, 600)
ARRAYS = {
    "fortran": np.asfortranarray(BIG.astype("float32")),
    "big-endian": BIG.astype(">u4"),
    "both": np.asfortranarray(BIG[:3, :4].astype(">c16") * 1j),
    "scalar": np.float16(2.5),
    "empty": np.zeros((0, 3), "int8"),
    "path/like": np.array([True, False]),
}


def assert_holds(tensor, array):
    assert tensor.dtype is getattr(td, array.dtype.name)
    np.testing.assert_array_equal(tensor.numpy(), array)


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
@pytest.mark.parametrize("name", ARRAYS)
def test_npy_goes_both_ways(tmp_path, name, version):
    with open(tmp_path / "theirs", "wb") as file:
        np.lib.format.write_array(file, np.asarray(ARRAYS[name]), version)
    tensor = td.load(tmp_path / "theirs")
    assert_holds(tensor, ARRAYS[name])
    td.save(tensor, tmp_path / "ours.npy")
    assert_holds(tensor, np.load(tmp_path / "ours.npy"))


@pytest.mark.parametrize("write", [np.savez, np.savez_compressed])
def test_npz_goes_both_ways(tmp_path, write):
    write(tmp_path / "a.npz", **ARRAYS)
    tensors = td.load(tmp_path / "a.npz")
    td.save(tensors, tmp_path / "a.npz")
    with np.load(tmp_path / "a.npz") as again:
        assert list(again) == list(ARRAYS)
        for name, array in ARRAYS.items():
            assert_holds(tensors[name], array)
            assert_holds(tensors[name], again[name])


def test_safetensors_goes_both_ways(tmp_path):
    names = (
        "bool uint8 int8 int16 uint16 int32 int64 uint64 float16 bfloat16 float32 float64 complex64"
    )
    theirs = {name: torch.arange(3).to(getattr(torch, name)) for name in names.split()}
    theirs |= {
        "scalar": torch.tensor(1.5),
        "empty": torch.zeros(2, 0),
        "größe": torch.tensor(BIG).bfloat16(),
    }
    path = tmp_path / "model.safetensors"
    safetensors.torch.save_file(theirs, path, {"format": "pt"})
    ours = td.load(path)
    td.save({**ours, "view": ours["größe"].T}, path, metadata={"a": "b"})
    again = safetensors.torch.load_file(path)
    assert safetensors.safe_open(path, "pt").metadata() == {"a": "b"}
    assert torch.equal(again.pop("view"), theirs["größe"].T)
    for other in (theirs, again):
        assert_same([ours[name] for name in theirs], [other[name] for name in theirs])


def written(write, *args):
    file = io.BytesIO()
    write(file, *args)
    return file.getvalue()


def with_header(header, data):
    text = header if isinstance(header, bytes) else json.dumps(header).encode()
    return len(text).to_bytes(8, "little") + text + data


def entry(begin, end, dtype="U8", shape=None):
    return {"dtype": dtype, "shape": shape or [end - begin], "data_offsets": [begin, end]}


NPY, NPZ = written(np.save, BIG), written(np.savez, BIG)
BAD_FILES = [
    (b"", "0 bytes are not"),
    (b"hello, world", "not a safetensors, .npy or .npz"),
    (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
    (pickle.dumps([1, 2, 3]), "pickle"),
    (written(lambda file: torch.save({"w": torch.ones(1)}, file)), "torch.save"),
    (written(np.save, np.array([{}])), "Python objects"),
    (written(np.save, np.array(["text"])), "cannot hold the dtype <U4"),
    (written(np.save, np.zeros(1, "i4,f4")), "cannot hold the dtype"),
    (NPY[:50], "truncated"),
    (NPY[:-1], "needs 4800000 bytes, and it has 4799999"),
    (NPY.replace(b"(1000,", b"(-100,"), "header is damaged"),
    (NPZ[:-100], "truncated or damaged"),
    (NPZ[:3_000_000] + b"\xff" + NPZ[3_000_001:], "CRC"),
    (with_header({"a": entry(0, 4)}, b"123"), "is truncated"),
    (with_header({"a": entry(0, 4)}, b"12345"), "left over"),
    (with_header({"a": entry(0, 4), "b": entry(2, 6)}, b"123456"), "overlaps"),
    (with_header({"a": entry(1, 4)}, b"1234"), "hole"),
    (with_header({"a": entry(0, 4, "F32", [2])}, b"1234"), "do not fit F32"),
    (with_header({"a": entry(0, 4, "F8_E8M0")}, b"1234"), "cannot hold F8_E8M0"),
    (with_header({"a": 3}, b""), "entry for 'a' is damaged"),
    (with_header(b'{"a": {}, "a": {}}', b""), "repeated"),
    (with_header(b"{nonsense", b""), "header is damaged"),
    (b"\xff" * 8 + b"{}", "not a safetensors file"),
]


@pytest.mark.parametrize(("content", "cause"), BAD_FILES, ids=[cause for _, cause in BAD_FILES])
def test_a_truncated_or_foreign_file_is_refused_with_the_cause(tmp_path, content, cause):
    (tmp_path / "bad").write_bytes(content)
    with pytest.raises(ValueError, match=f"bad: .*{cause}"):
        td.load(tmp_path / "bad")
    assert td.ones(2).sum().item() == 2


def test_a_failed_save_keeps_the_old_file(tmp_path):
    path, good = tmp_path / "a.npz", td.ones(3)
    td.save({"good": good}, path)
    for bad, error in [
        (good.bfloat16, TypeError),
        (int, TypeError),
        (lambda: good[[7]], IndexError),
    ]:
        with pytest.raises(error):
            td.save({"good": good * 2, "bad": bad()}, path)
    assert os.listdir(tmp_path) == ["a.npz"] and td.load(path)["good"].tolist() == [1, 1, 1]


def test_progress_reaches_the_total(tmp_path, monkeypatch, capsys):
    reports = []
    td.save(td.tensor(BIG), tmp_path / "a.npy", progress=lambda *pair: reports.append(pair))
    td.load(tmp_path / "a.npy", progress=lambda *pair: reports.append(pair))
    middle = reports.index((BIG.nbytes, BIG.nbytes)) + 1
    for each in (reports[:middle], reports[middle:]):
        assert len(each) >= 5 and each == sorted(set(each)) and each[-1] == (BIG.nbytes, BIG.nbytes)
    monkeypatch.setattr(transfer, "QUIET_SECONDS", 0)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    td.load(tmp_path / "a.npy")
    assert capsys.readouterr().err.endswith("\rloading a.npy: 4 of 4 MiB\n")


def test_an_npy_file_from_python_2_loads(tmp_path):
    (tmp_path / "old.npy").write_bytes(NPY.replace(b"(1000, 600), }  ", b"(1000L, 600L), }"))
    with pytest.warns(UserWarning, match="Python 2"):
        assert_holds(td.load(tmp_path / "old.npy"), BIG)


@pytest.mark.parametrize("padding", [b" ", b"\n", b"\t\r\n ", b" " * 50])
@pytest.mark.parametrize("metadata", [None, {}, {"a": "b"}])
def test_a_header_that_safetensors_takes_is_taken(tmp_path, padding, metadata):
    text = json.dumps({"a": entry(0, 2), "__metadata__": metadata}).encode()
    (path := tmp_path / "a").write_bytes(with_header((padding + text).ljust(ord("{")), b"12"))
    assert td.load(path)["a"].tolist() == safetensors.torch.load_file(path)["a"].tolist()


@pytest.fixture
def index(tmp_path):
    safetensors.torch.save_file({"b": torch.ones(2), "c": torch.zeros(1)}, tmp_path / "first")
    safetensors.torch.save_file({"a": torch.arange(3)}, tmp_path / "second")

    def write(encoding="utf-8", **files):
        text = json.dumps({"weight_map": {"c": "first", "a": "second", "b": "first", **files}})
        (tmp_path / "index.json").write_text(text, encoding)
        return tmp_path / "index.json"

    return write


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_shards_load_by_their_index(index, encoding):
    loaded = [(key, x.tolist()) for key, x in td.load(index(encoding)).items()]
    assert loaded == [("c", [0]), ("a", [0, 1, 2]), ("b", [1, 1])]


@pytest.mark.parametrize(
    ("file", "error", "cause"),
    [
        ("first", ValueError, "'first' lacks 'd'"),
        ("third", FileNotFoundError, "third"),
        ("../first", ValueError, "outside the index's folder"),
        ("index.json", ValueError, "the shard 'index.json'"),
        (3, ValueError, "not an index of shards"),
    ],
)
def test_a_wrong_index_is_refused_before_anything_is_sent(index, file, error, cause):
    with pytest.raises(error, match=cause):
        td.load(index(d=file), progress=lambda *done: pytest.fail("it sent a tensor"))


def test_saving_over_a_file_keeps_its_mode(tmp_path):
    (path := tmp_path / "a.npy").touch()
    path.chmod(0o640)
    td.save(td.ones(1), path)
    assert path.stat().st_mode & 0o777 == 0o640
