import json

import numpy as np
import pytest

import tensord as td


def test_a_profile_shows_ops_groups_waits_and_transfers(tmp_path):
    def work():
        x = td.tensor(np.ones((600, 600), np.float32))
        y = td.jit(lambda x: (x[:64] @ x[:, :64] * 2).tanh())
        return [y(x).tolist() for _ in range(2)], x.tolist()

    with td.profile() as profile:
        work()
    device = str(td.ones(1).device)
    seen = {(span.track, span.name) for span in profile.spans}
    assert seen >= {
        ("client", "upload"),
        ("client", "download"),
        ("client", "wait for a value"),
        ("client", "wait for a shape"),
        (f"{device} compute", "matmul"),
        (f"{device} compute", "mul + tanh"),
    }
    assert all(span.start <= span.end for span in profile.spans)
    (row,) = (line for line in profile.table().splitlines() if line.endswith(" matmul"))
    assert row.split()[1] == "2"

    profile.export_chrome_trace(tmp_path / "trace.json")
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    rows = {event["tid"]: event["args"]["name"] for event in events if event["ph"] == "M"}
    assert {(rows[event["tid"]], event["name"]) for event in events if event["ph"] == "X"} == seen


def test_a_profile_names_derivatives_and_each_fused_op_once():
    work = td.jit(lambda x: (td.grad(lambda x: (x @ x).sum())(x), (x * 2 * x + 1) * x))
    x = td.ones(8, 8)
    work(x)
    with td.profile() as profile:
        slope, _ = work(x)
    assert {"matmul.backward", "mul + add"} <= {span.name for span in profile.spans}
    assert slope[0, 0].item() == 16


def test_a_profile_holds_only_its_own_work():
    before = td.ones(3).exp()
    with td.profile() as profile:
        during = before.sin()
        with pytest.raises(RuntimeError, match="already"), td.profile():
            pass
    assert during.cos().shape == (3,)
    assert [span.name for span in profile.spans if span.track != "client"] == ["sin"]
