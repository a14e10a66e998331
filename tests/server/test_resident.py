"""Tensors that outlive their session, and uploads that need not be repeated."""

import hashlib
import json
import os
import random
import resource
import threading

import numpy as np
import pytest
import safetensors.numpy
import torch
from support.credentials import ANN, BOB
from support.daemon_process import DaemonProcess
from support.processes import eventually, output_of, refusal, start_client, start_cpp_client
from support.proxy import Proxy

import tensord as td
import tensord.torch
from tensord import _resident

TOKENS = {"ann": ANN, "bob": BOB}
MIB = 1 << 20


@pytest.fixture
def fresh():
    with DaemonProcess() as daemon, td.connect(daemon.address):
        yield daemon


@pytest.fixture
def shared(secrets):
    with DaemonProcess(f"--tokens={secrets}/tokens", "--resident_memory=8") as daemon:
        yield daemon


def contents_of(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def state():
    x = td.arange(6).reshape(2, 3)
    dtypes = td.bool, td.int8, td.uint64, td.bfloat16, td.float64, td.complex128
    views = {"reversed": x.T[::-1], "empty": x[:0], "scalar": x[1, 1], "wide": x[0].expand(2, 3)}
    return {**{str(dtype): x.to(dtype) for dtype in dtypes}, **views, "naïve/../key": x}


def spelled(tensors):
    return [(key, x.dtype, x.shape, x.device, x.tolist()) for key, x in tensors.items()]


def test_what_is_published_is_a_snapshot_that_outlives_its_session(fresh):
    with td.connect(fresh.address):
        expected, w = spelled(state()), td.ones(2, requires_grad=True)
        td.publish("state", state())
        td.publish("w", w)
        w.detach().zero_()
    assert spelled(td.lookup("state")) == expected
    assert td.lookup("w").tolist() == [1, 1] and not td.lookup("w").requires_grad
    assert list(td.published()) == ["state", "w"]
    assert td.published()["w"] == ("", False, 1, 8, None)


def test_sessions_share_one_copy_which_lasts_while_any_uses_it(fresh):
    td.publish("w", td.ones(MIB))
    first = td.lookup("w")
    with td.connect(fresh.address):
        second = td.lookup("w")
        assert (td.stats()["live_bytes"], td.stats()["daemon_live_bytes"]) == (0, 4 * MIB)
        td.publish("w", td.zeros(1))
        td.unpublish("w")
        assert second.sum().item() == first.sum().item() == MIB
    del first
    eventually(lambda: td.stats()["daemon_live_bytes"] == 0)


def test_no_write_reaches_a_resident_tensor(tmp_path):
    with DaemonProcess(address=f"unix:{tmp_path}/s") as daemon, td.connect(daemon.address):
        td.ones(4).add_(1)  # The client has met this signature, on a tensor that it may write.
        td.publish("w", td.ones(4))
        w = td.lookup("w")
        for write in (
            lambda: w.add_(1),
            lambda: w[1:].zero_(),
            lambda: w.detach().view(td.int32).fill_(0),
            lambda: w.__setitem__(td.tensor([0]), 5.0),
            lambda: td.add(w, w, out=w),
            lambda: w.untyped_storage().fill_(0),
            lambda: td.jit(lambda x: x.mul_(2))(w),
        ):
            with pytest.raises(RuntimeError, match="read-only"):
                write()
        assert not w.numpy().flags.writeable
        # Neither may the last use of a lookup take over its memory, nor a gradient add to it.
        assert (td.lookup("w") * 3).tolist() == [3] * 4
        x = td.zeros(4, requires_grad=True)
        for _ in range(2):
            x.backward(td.lookup("w"))
        assert x.grad.tolist() == [2] * 4 and td.lookup("w").tolist() == [1] * 4


def test_a_pytorch_model_runs_on_resident_weights(fresh):
    model, x = torch.nn.Linear(4, 2), torch.randn(3, 4)
    expected = model(x).detach()
    td.publish("from the host", model.state_dict())
    td.publish("from the device", model.to("tensord").state_dict())
    for name in td.published():
        weights = {key: tensord.torch.from_tensord(w) for key, w in td.lookup(name).items()}
        blank = torch.nn.Linear(4, 2, device="meta")
        blank.load_state_dict(weights, assign=True)
        torch.testing.assert_close(blank(x.to("tensord")).detach().cpu(), expected)


def test_mistakes_are_named(fresh):
    for action in (td.lookup, td.unpublish):
        with pytest.raises(KeyError, match="absent"):
            action("absent")
    for name, value, error in [
        ("", td.ones(1), ValueError),
        ("x" * 257, td.ones(1), ValueError),
        (3, td.ones(1), TypeError),
        ("w", {}, ValueError),
        ("w", {"a": {"b": td.ones(1)}}, TypeError),
        ("w", {"__metadata__": td.ones(1)}, ValueError),
        ("w", td.ones(1).expand(2**50), td.OutOfMemoryError),
    ]:
        with pytest.raises(error, match="publish"):
            td.publish(name, value)
    with pytest.raises(IndexError):
        td.publish("w", td.ones(1)[td.tensor([5])])
    assert td.published() == {}


def test_names_belong_to_their_user_who_may_open_them_to_others(shared):
    with td.connect(shared.address, token=TOKENS["ann"]):
        td.publish("closed", td.ones(1))
        td.publish("open", td.ones(MIB), public=True)
        with pytest.raises(td.OutOfMemoryError, match="--resident_memory"):
            td.publish("more", td.ones(MIB))
    with td.connect(shared.address, token=TOKENS["bob"]):
        assert list(td.published()) == ["open"] and td.lookup("open").amax().item() == 1
        with pytest.raises(KeyError):
            td.lookup("closed")
        for change in (td.unpublish, lambda name: td.publish(name, td.zeros(1))):
            for name in ("open", "closed"):
                with pytest.raises(PermissionError):
                    change(name)
        td.publish("more", td.ones(MIB))


def test_a_data_folder_keeps_them_across_restarts_as_safetensors(tmp_path):
    folder, names = tmp_path / "data", ["../escape", "/tmp/x", "index", "line\nbreak\0", "é"]
    with DaemonProcess(f"--data-dir={folder}") as daemon, td.connect(daemon.address):
        td.publish("plain", {"a": td.arange(3), "b": td.ones(2, 2)})
        (file,) = folder.glob("*.safetensors")
        assert {k: v.tolist() for k, v in safetensors.numpy.load_file(file).items()} == {
            "a": [0, 1, 2],
            "b": [[1, 1], [1, 1]],
        }
        td.unpublish("plain")
        for name in names * 2:
            td.publish(name, state())
        expected = spelled(state())
        assert "another daemon" in refusal("--listen=127.0.0.1:0", f"--data_dir={folder}")
    assert [path.name for path in tmp_path.iterdir()] == ["data"]
    assert len(contents_of(folder)) == 2 * len(names) + 1
    with DaemonProcess(f"--data_dir={folder}") as daemon, td.connect(daemon.address):
        assert list(td.published()) == sorted(names)
        assert all(spelled(td.lookup(name)) == expected for name in names)


def crc32c(data):
    crc = 0xFFFFFFFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ 0x82F63B78 * (crc & 1)
    return crc ^ 0xFFFFFFFF


def write_index(folder, *records):
    lines = [json.dumps(record).encode() for record in records]
    (folder / "index").write_bytes(b"".join(b"%08x %s\n" % (crc32c(x), x) for x in lines))


def test_a_folder_written_by_the_manual_in_format_1_opens(tmp_path):
    data = safetensors.numpy.save({"w": np.float32([1, 2])})
    (tmp_path / f"{'a' * 32}.safetensors").write_bytes(data)
    tensors = [{"key": "w", "dtype": "float32", "shape": [2], "device": "cpu"}]
    entry = {"name": "m", "owner": "", "public": False, "lone": False, "tensors": tensors}
    head = {"format": "tensord-index", "version": 1, "entries": 1}
    write_index(tmp_path, head, {**entry, "file": "a" * 32, "crc32c": crc32c(data)})
    with DaemonProcess(f"--data_dir={tmp_path}") as daemon, td.connect(daemon.address):
        assert td.lookup("m")["w"].tolist() == [1, 2]
        td.publish("n", td.ones(1), metadata={"é": "\n"})  # The index is now of format 2.
    with DaemonProcess(f"--data_dir={tmp_path}") as daemon, td.connect(daemon.address):
        assert td.lookup("m")["w"].tolist() == [1, 2] and _resident.find("n")[1] == {"é": "\n"}
    write_index(tmp_path, {**head, "version": 3})
    assert "format version 3" in refusal("--listen=127.0.0.1:0", f"--data_dir={tmp_path}")


def test_damage_is_reported_and_kept_and_the_rest_load(tmp_path):
    files = {}
    with DaemonProcess(f"--data_dir={tmp_path}") as daemon, td.connect(daemon.address):
        for name in ("flipped", "cut", "missing", "unlisted", "whole"):
            td.publish(name, td.ones(100))
            (files[name],) = set(tmp_path.glob("*.safetensors")) - set(files.values())
    files["flipped"].write_bytes(files["flipped"].read_bytes()[:-1] + b"\0")
    files["cut"].write_bytes(files["cut"].read_bytes()[:50])
    files.pop("missing").unlink()
    entry = tmp_path / "names" / hashlib.sha256(b"unlisted").hexdigest()
    entry.write_bytes(entry.read_bytes().replace(b"unlisted", b"unlasted"))
    damaged = (tmp_path / "index").read_bytes().replace(b"format", b"firmat")
    (tmp_path / "index").write_bytes(damaged)
    with DaemonProcess(f"--data_dir={tmp_path}") as daemon, td.connect(daemon.address):
        assert td.lookup("whole").sum().item() == 100
        for name in ("flipped", "cut", "missing"):
            assert td.published()[name].problem and f"cannot load '{name}'" in daemon.log
            with pytest.raises(OSError, match="could not be loaded"):
                td.lookup(name)
        td.publish("flipped", td.ones(1))
        td.unpublish("cut")
    assert all(path.exists() for path in (entry, *files.values()))
    assert damaged in [path.read_bytes() for path in tmp_path.glob("index*")]


def test_a_full_disk_fails_the_publish_and_loses_nothing(tmp_path):
    with DaemonProcess(f"--data_dir={tmp_path}") as daemon, td.connect(daemon.address):
        for name in "abcdefgh":
            td.publish(name * 200, td.ones(1))
        before = contents_of(tmp_path)
        # Writes past this size fail: first those of the tensors, and then those of the entry.
        resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (300, resource.RLIM_INFINITY))
        for count in (1000, 1):
            with pytest.raises(OSError, match="cannot write"):
                td.publish("a" * 200, td.zeros(count))
        assert td.lookup("a" * 200).item() == 1
        assert contents_of(tmp_path) == before
        resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (0, resource.RLIM_INFINITY))
        td.unpublish("a" * 200)
        assert len(contents_of(tmp_path)) == len(before) - 2
        assert td.tensor(np.ones(MIB)).sum().item() == MIB  # The upload cache does without.


def test_a_publish_touches_only_its_own_files(tmp_path):
    def stamps():
        return {
            path: (path.stat().st_ino, path.stat().st_mtime_ns) for path in contents_of(tmp_path)
        }

    with DaemonProcess(f"--data_dir={tmp_path}") as daemon, td.connect(daemon.address):
        for name in "abc":
            td.publish(name, td.ones(1))
        before = stamps()
        td.publish("d", td.ones(1))
        assert len(stamps().items() - before.items()) == 2


def test_a_name_that_takes_most_of_the_quota_can_be_replaced(shared):
    with td.connect(shared.address, token=ANN):
        for value in (1.0, 2.0):
            td.publish("checkpoint", td.full((6 * MIB // 4,), value))
        assert td.lookup("checkpoint").amin().item() == 2


def test_a_kill_at_any_moment_of_the_migration_loses_nothing(tmp_path):
    data, names = safetensors.numpy.save({"w": np.float32([1, 2])}), [f"{n:032}" for n in range(60)]
    tensors = [{"key": "w", "dtype": "float32", "shape": [2], "device": "cpu"}]
    entry = {
        "owner": "",
        "public": False,
        "lone": False,
        "tensors": tensors,
        "crc32c": crc32c(data),
    }
    for written in (0, 1, 30, 60):
        (folder := tmp_path / str(written)).mkdir()
        for name in names:
            (folder / f"{name}.safetensors").write_bytes(data)
        head = {"format": "tensord-index", "version": 1, "entries": len(names)}
        write_index(folder, head, *({**entry, "name": name, "file": name} for name in names))
        with DaemonProcess(f"--data_dir={folder}") as daemon:
            client = start_client("td.publish('new', td.ones(1))", daemon.address)
            while not (folder / "names").exists() or len(os.listdir(folder / "names")) < written:
                assert client.poll() in (None, 0)
            daemon.process.kill(), client.kill(), client.communicate()
        for _ in range(2):
            with DaemonProcess(f"--data_dir={folder}") as daemon, td.connect(daemon.address):
                assert [td.lookup(name)["w"].tolist() for name in names] == [[1, 2]] * len(names)
                td.publish("new", td.ones(1))


def test_every_acknowledged_tensor_is_whole_after_100_kills(tmp_path):
    rng, count = random.Random(0), 50_000
    acknowledged, attempted = {}, {}
    for kills in range(101):
        with (
            DaemonProcess(f"--data_dir={tmp_path}", "--lease=0") as daemon,
            td.connect(daemon.address),
        ):
            for name in acknowledged.keys() | td.published().keys():
                (version,) = set(np.unique(td.lookup(name).numpy()))
                assert version in (acknowledged.get(name), attempted[name])
                acknowledged[name] = version
            assert len(list(tmp_path.glob("*.safetensors"))) == len(acknowledged)
            assert not list(tmp_path.glob("*.pending")) and " error " not in daemon.log
            for name in "abc" if kills == 0 else "":  # However slow the disk is.
                td.publish(name, td.full((count,), -1))
                acknowledged[name] = attempted[name] = -1
            threading.Timer(rng.uniform(0.002, 0.03), daemon.process.kill).start()
            with pytest.raises(td.SessionError):
                for version in range(kills << 16, kills + 1 << 16):
                    attempted[name := rng.choice("abc")] = version
                    td.publish(name, td.full((count,), version))
                    acknowledged[name] = version


def test_a_second_run_does_not_upload_its_weights_again(shared):
    weights = np.random.default_rng(0).standard_normal(2 * MIB, np.float32)
    layer = torch.nn.Linear(1024, 1024)

    def mebibytes_sent(user, array):
        with Proxy(shared.address) as proxy, td.connect(proxy.address, token=TOKENS[user]):
            np.testing.assert_array_equal(td.tensor(array).add_(1).numpy(), array + 1)
            assert torch.equal(layer.weight.detach().to("tensord").cpu(), layer.weight)
            return round(proxy.sent / MIB)

    assert [mebibytes_sent(user, weights) for user in ("ann", "ann", "bob")] == [12, 0, 12]
    weights[-1] += 1
    assert [mebibytes_sent("ann", weights) for _ in range(2)] == [8, 0]


def test_the_cpp_client_uses_the_cache_too(fresh):
    with Proxy(fresh.address) as proxy:
        for _ in range(2):
            assert output_of(start_cpp_client(1, proxy.address)) == "1 1\n"
        assert round(proxy.sent / MIB) == 4


@pytest.mark.cuda
def test_resident_tensors_stay_on_their_gpu(tmp_path):
    for first in (True, False):
        with DaemonProcess(f"--data_dir={tmp_path}") as daemon, td.connect(daemon.address):
            if first:
                td.publish("w", {"a": td.arange(6).reshape(2, 3).T, "b": td.ones(2, device="cpu")})
            w = td.lookup("w")
            assert (w["a"].is_cuda, w["b"].is_cuda) == (True, False)
            assert (w["a"] + 1).tolist() == [[1, 4], [2, 5], [3, 6]]


def test_the_upload_cache_outlives_a_killed_daemon(tmp_path):
    data = np.arange(MIB, dtype="float32")
    for recalled in (0, data.nbytes):
        flags = f"--data_dir={tmp_path}", "--metrics=127.0.0.1:0"
        with DaemonProcess(*flags) as daemon, td.connect(daemon.address):
            np.testing.assert_array_equal(td.tensor(data).numpy(), data)
            assert daemon.metrics()["cache_hit_bytes_total"] == recalled
            daemon.process.kill()


def test_metadata_is_text_of_a_bounded_size():
    with pytest.raises(TypeError, match="must be strings"):
        td.publish("a", td.ones(1), metadata={"size": 1})
    with pytest.raises(ValueError, match="metadata may take"):
        td.publish("a", td.ones(1), metadata={"text": "x" * MIB})


def test_a_copy_on_write_that_finds_no_room_leaves_the_resident_whole():
    with DaemonProcess("--session_memory=8") as daemon, td.connect(daemon.address):
        td.publish("a", td.ones(MIB))
        borrowed = _resident.find("a", copy_on_write=True)[0]
        ballast = td.ones(3 * MIB // 2)
        with pytest.raises(td.OutOfMemoryError):
            borrowed[:1].add_(ballast[0]).item()
        assert td.lookup("a").sum().item() == MIB
