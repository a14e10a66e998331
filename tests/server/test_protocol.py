"""The wire contract, and what the daemon does with requests that no client would send."""

import itertools
import random

import grpc
import pytest
from support.daemon_process import DaemonProcess
from support.raw_client import RawClient, call, integers

Code = grpc.StatusCode
ONES = call("ones", integers(2, 3), result=1)
X = {"tensor": 1}


@pytest.fixture
def client(daemon):
    with RawClient(daemon.address) as opened:
        yield opened


def literal(**fields):
    return call("tensor", {"literal": fields}, result=2)


def define(*commands, program=7, **fields):
    return {"define": {"program": program, "commands": commands, **fields}}


BAD_COMMANDS = [
    (define(program=1), Code.ALREADY_EXISTS, "handle 1 is in use"),
    (define(call("neg", X)), Code.INVALID_ARGUMENT, "neither an input"),
    (define(outputs=[1]), Code.INVALID_ARGUMENT, "neither an input"),
    (define(inputs=[1, 1]), Code.INVALID_ARGUMENT, "two values named 1"),
    (define({"synchronize": {}}), Code.INVALID_ARGUMENT, "only calls"),
    (define(call("call_program", {"integer": 7})), Code.INVALID_ARGUMENT, "cannot call another"),
    (call("call_program", {"integer": 7}), Code.NOT_FOUND, "no program 7"),
    (call("vmap_batch", X, {"integer": 0}, X), Code.INVALID_ARGUMENT, "result of vmap_level"),
    (call("vmap_level", {"integer": 2**62}), Code.INVALID_ARGUMENT, "overflows"),
    (call("frobnicate"), Code.NOT_FOUND, "unknown op 'frobnicate'"),
    (call("é" * 999), Code.NOT_FOUND, "unknown op"),
    (call("neg", {"tensor": 99}), Code.NOT_FOUND, "neg: unknown handle 99"),
    (call("neg"), Code.INVALID_ARGUMENT, "'input' is missing"),
    (call("neg", X, X), Code.INVALID_ARGUMENT, "at most 1 arguments"),
    (call("neg", {"real": 1}), Code.INVALID_ARGUMENT, "must be a tensor, not a float"),
    (call("sum", X, {"name": "axes", "integer": 0}), Code.INVALID_ARGUMENT, "no parameter 'axes'"),
    (call("sum", X, {"name": "input", **X}), Code.INVALID_ARGUMENT, "given twice"),
    (call("neg", X, result=1), Code.ALREADY_EXISTS, "handle 1 is in use"),
    (call("neg", X, default_dtype=1), Code.INVALID_ARGUMENT, "default dtype"),
    (call("zeros", integers(2**62, 4)), Code.INVALID_ARGUMENT, "overflows"),
    (call("zeros", integers(0, 2**62, 2**62)), Code.INVALID_ARGUMENT, "overflows"),
    (call("zeros", integers(2**50)), Code.RESOURCE_EXHAUSTED, "out of memory"),
    (call("zeros", integers(1), {"dtype": 99}), Code.INVALID_ARGUMENT, "99 is not a dtype"),
    (call("as_strided", X, integers(7), integers(1)), Code.INVALID_ARGUMENT, "outside its storage"),
    (
        call("as_strided", X, integers(3), integers(-1)),
        Code.INVALID_ARGUMENT,
        "starts before its storage",
    ),
    (call("as_strided", X, integers(2**40), integers(2**40)), Code.INVALID_ARGUMENT, "overflows"),
    (call("select", X, {"integer": 0}, {"integer": 2}), Code.OUT_OF_RANGE, "index 2"),
    (literal(shape=[2], data=b"12345"), Code.INVALID_ARGUMENT, "takes 8 bytes, and 5 were given"),
    (literal(shape=[1], data=b"12345"), Code.INVALID_ARGUMENT, "takes 4 bytes, and 5 were given"),
    (literal(shape=[2], values=[1]), Code.INVALID_ARGUMENT, "2 elements, and 1 were given"),
    (literal(values=[1], integers=[1]), Code.INVALID_ARGUMENT, "only one of"),
    ({"read": {"tensor": 99}}, Code.NOT_FOUND, "unknown handle 99"),
    ({}, Code.INVALID_ARGUMENT, "empty"),
]


@pytest.mark.parametrize(("command", "code", "message"), BAD_COMMANDS)
def test_a_bad_command_is_named_and_the_session_goes_on(client, command, code, message):
    with pytest.raises(grpc.RpcError) as failure:
        client.unary("Execute", commands=[ONES, command])
    assert failure.value.code() == code
    assert failure.value.details().startswith("command 1: ") and message in failure.value.details()

    stream = client.stream().open()
    error = stream.run(ONES, command, {"synchronize": {}})[0].error
    assert error.code == code.value[0] and message in error.message
    assert stream.run({"read": {"tensor": 1}})[0].tensor.values == [1] * 6


HOLDERS = {
    "tensor": call("ones", integers(2), result=7),
    "program": define(),
    "draft": define(more=True),
    "upload": {"stage": {"result": 7, "dtype": "DATA_TYPE_FLOAT32", "shape": [2]}},
}


@pytest.mark.parametrize("second", ["tensor", "program", "upload"])
@pytest.mark.parametrize("first", HOLDERS)
def test_a_number_names_one_thing_until_it_is_released(client, first, second):
    def errors(*commands):
        replies = stream.run(*commands, {"synchronize": {}})
        return [reply.error.message for reply in replies if reply.HasField("error")]

    stream = client.stream().open()
    refusals = errors(HOLDERS[first], HOLDERS[second])
    finishes_the_draft = (first, second) == ("draft", "program")
    assert ["handle 7 is in use" in text for text in refusals] == [True] * (not finishes_the_draft)
    assert errors({"release": 7}, HOLDERS[second]) == []


def test_arguments_may_go_by_name_and_replies_carry_their_tags(client):
    named = call(
        "sum", {"name": "dim", "integer": 1}, {"name": "input", **X}, result=2, describe=True
    )
    described, read = client.unary(
        "Execute", commands=[ONES, named, {"read": {"tensor": 2}, "tag": 7}]
    ).replies
    assert described.results.tensors[0].shape == [2]
    assert (read.tag, read.tensor.values) == (7, [3, 3])


def test_a_failed_update_spares_its_target_in_any_order_of_names(client):
    other = {"name": "other", "tensor": 2}
    stream = client.stream().open()
    stream.run(
        ONES,
        call("ones", integers(-1), result=2),
        call("add_", other, {"name": "input", **X}),
        {"synchronize": {}},
    )
    assert stream.run({"read": {"tensor": 1}})[0].tensor.values == [1] * 6
    stream.run(call("add_", other, {"name": "input", **X}, builds_result=True), {"synchronize": {}})
    assert "negative size" in stream.run({"read": {"tensor": 1}})[0].error.message


def test_unary_calls_can_join_a_session_but_otherwise_keep_nothing(client):
    stream = client.stream().open()
    client.unary("Execute", session=stream.session, commands=[ONES])
    assert client.unary("GetStats", session=stream.session).usage.live_bytes == 24
    assert stream.run({"read": {"tensor": 1}})[0].tensor.shape == [2, 3]
    client.unary("Execute", commands=[ONES])
    for fields in ({}, {"session": "guess"}):
        with pytest.raises(grpc.RpcError, match=r"unknown (handle|session)"):
            client.unary("Execute", commands=[{"read": {"tensor": 1}}], **fields)


def test_versions_are_negotiated(client):
    assert client.stream().exchange(open={"min_version": 1, "max_version": 9}).opened.version == 1
    with pytest.raises(grpc.RpcError, match="versions 2 to 3, and the daemon 1"):
        client.stream().exchange(open={"min_version": 2, "max_version": 3})
    with pytest.raises(grpc.RpcError, match="must begin with `open`"):
        client.stream().exchange(batch={"sequence": 1})


def test_batches_must_be_numbered_in_order(client):
    with pytest.raises(grpc.RpcError, match="expected batch 1, and got 2"):
        client.stream().open().exchange(batch={"sequence": 2})


@pytest.mark.parametrize("ending", [None, {"sequence": 9}], ids=["closed", "refused"])
def test_long_batches_sent_without_waiting_run_once_and_in_order(client, ending):
    stream = client.stream().open()
    stream.run(call("zeros", integers(), result=1))
    lengths = {2: 3000, 3: 2000, 4: 1, 5: 4000}
    for sequence in (2, 3, 2, 3, 4, 5):
        commands = [call("add_", X, {"integer": 1})] * lengths[sequence] + [{"read": X}]
        stream.send(batch={"sequence": sequence, "commands": commands})
    stream.send(batch=ending) if ending else stream.requests.put(None)
    for total in itertools.accumulate(lengths.values()):
        assert next(stream.responses).acknowledgement.replies[0].tensor.values == [total]
    if ending:
        with pytest.raises(grpc.RpcError, match="expected batch 6, and got 9"):
            next(stream.responses)
    else:
        assert list(stream.responses) == []


def test_large_replies_are_split_and_larger_tensors_refused(client):
    stream = client.stream().open()
    reads = [{"read": {"tensor": 1, "raw": True}}] * 9
    replies = stream.run(call("ones", integers(2**18), result=1), *reads)
    assert [len(reply.tensor.data) for reply in replies] == [2**20] * 9
    assert "use Download" in stream.run({"read": {"tensor": 1}})[0].error.message


@pytest.mark.parametrize("data", [b"1234", b"123456789"])
def test_an_upload_of_the_wrong_size_leaves_nothing(client, data):
    stream = client.stream().open()
    header = {"session": stream.session, "result": 1, "dtype": "DATA_TYPE_FLOAT32", "shape": [2]}
    with pytest.raises(grpc.RpcError, match=f"takes 8 bytes, and {len(data)} were given"):
        client.upload({"header": header}, {"data": data})
    usage = stream.run({"stats": {}})[0].usage
    assert (usage.live_bytes, usage.live_handles) == (0, 0)


def test_the_cpu_is_listed_first(client):
    cpu = client.unary("ListDevices").devices[0]
    assert cpu.name == "cpu" and "threads" in cpu.description and cpu.memory_bytes > 0


TEXTS = {
    "rounding_mode": "floor trunc",
    "precision": "high",
    "reduce": "add multiply prod mean amax",
    "mode": "constant reflect replicate circular reduced complete r",
    "equation": "ij,jk ii ...,...->... i->ii .. a,b,c",
    "interpolation": "linear nearest",
    "side": "right",
    "UPLO": "L U",
    "driver": "gels gelsd",
    "norm": "ortho forward",
    **dict.fromkeys(["ord", "p"], "fro nuc 1 -2 inf nan"),
}


def random_argument(rng, parameter, handles):
    """Mostly of the right type, with values from the edges of their range."""

    def number():
        return rng.choice([0, 1, 1, 2, 3, -1, -2] * 4 + [64, 2**31, 2**62, 2**63 - 1, -(2**63)])

    def real():
        return rng.choice([0.0, 0.5, -1.0, 1e308, float("inf"), float("nan")])

    kinds = {
        "TENSOR": lambda: {"tensor": rng.choice(handles)},
        "TENSORS": lambda: {"tensors": {"handles": rng.choices(handles, k=rng.randrange(3))}},
        "SCALAR": lambda: rng.choice(
            [{"integer": number()}, {"real": real()}, {"flag": True}] * 4
            + [{"complex": {"real": real(), "imag": 1}}]
        ),
        "FLAG": lambda: {"flag": rng.random() < 0.5},
        "INTEGER": lambda: {"integer": number()},
        "INTEGERS": lambda: integers(*(number() for _ in range(rng.randrange(4)))),
        "TEXT": lambda: {"text": rng.choice([*TEXTS.get(parameter.name, "mean none").split(), ""])},
        "DTYPE": lambda: {"dtype": rng.choice([13, 13, *range(1, 16)])},
        "DEVICE": lambda: {"text": "cpu"},
    }
    name = (
        parameter.DESCRIPTOR.fields_by_name["type"].enum_type.values_by_number[parameter.type].name
    )
    kind = name.removeprefix("PARAMETER_TYPE_")
    kind = {
        "OPERAND": rng.choice(["TENSOR", "SCALAR"]),
        "NUMBER": "SCALAR",
        "POSITION": "INTEGER",
    }.get(kind, kind)
    if parameter.optional and rng.random() < 0.6:
        return {}
    if kind == "INTEGERS" and rng.random() < 0.5:
        return integers(*rng.sample([0, 1, 3, -1], rng.randrange(3)))
    return kinds[kind if rng.random() < 0.99 else rng.choice(list(kinds))]()


def random_arguments(rng, op, handles, cubes):
    """Ops with many operands need some luck, which cubes of side 3 and default values give."""
    tame = rng.random() < 0.4
    pool = rng.choices(cubes, k=rng.choice([1, 1, 2])) if tame else handles
    return [
        {"name": p.name, **random_argument(rng, p, pool)}
        for p in op.parameters
        if not (tame and p.default_value)
    ]


def test_random_calls_never_bring_the_daemon_down(sampler):
    accepted = set()
    with DaemonProcess("--memory=64") as daemon, RawClient(daemon.address) as client:
        ops = client.unary("ListOps").ops
        for seed in sampler.seeds(500, 100):
            rng, stream = random.Random(seed), client.stream().open()
            shapes = [(), (0,), (3,), (2, 3), (3, 3), (3, 0), (1, 3, 3)]
            dtypes = [1, 5, 13, rng.randrange(1, 16)]
            handles = list(range(1, len(dtypes) * len(shapes) + 1))
            for handle, (dtype, shape) in enumerate(itertools.product(dtypes, shapes), 1):
                grad = {"name": "requires_grad", "flag": dtype >= 10 and rng.random() < 0.7}
                stream.run(call("ones", integers(*shape), {"dtype": dtype}, grad, result=handle))
            cubes = list(range(100, 105))
            stream.run(*(call("ones", integers(*[3] * (h - 99)), result=h) for h in cubes))
            for step in range(1, 11):
                # Ops whose arguments must suit each other need more tries.
                pool = ops if step % 2 else [op for op in ops if op.name not in accepted] or ops
                chosen = {(100 * step + i) << 16: rng.choice(pool) for i in range(99)}
                calls = [
                    call(
                        op.name, *random_arguments(rng, op, handles, cubes), result=h, describe=True
                    )
                    for h, op in chosen.items()
                ]
                for (handle, op), reply in zip(chosen.items(), stream.run(*calls), strict=True):
                    assert reply.error.code != Code.INTERNAL.value[0], (seed, reply.error.message)
                    if not reply.HasField("error"):
                        accepted.add(op.name)
                    # A huge broadcast view is valid, but work on it would take as long as asked.
                    if any(
                        r.dtype and max(r.shape, default=0) < 100 for r in reply.results.tensors[:1]
                    ):
                        handles.append(handle)
                stream.run({"read": {"tensor": rng.choice(handles)}})
            stream.responses.cancel()
        assert daemon.stop() == 0
    assert len(accepted) > 0.95 * len(ops), " ".join({op.name for op in ops} - accepted)
