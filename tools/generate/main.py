"""Writes the files that derive from the op table and the .proto. Run it as `./dev generate`."""

from __future__ import annotations

import argparse
import subprocess
import sys
from pathlib import Path
from typing import Any

import cpp
import grpc
import python
import reference
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from table import Op, Parameter

ROOT = Path(__file__).resolve().parents[2]
FORMATTERS = {
    # All modules get the same imports, and the first command drops those that one does not use.
    ".py": [
        "ruff check --quiet --select=F401 --fix-only --stdin-filename",
        "ruff format --stdin-filename",
    ],
    ".h": ["clang-format --assume-filename"],
}


def list_ops(descriptor: bytes) -> list[Op]:
    """Asks a daemon. This cannot use the client, which may be what is out of date."""
    pool = descriptor_pool.DescriptorPool()
    pool.AddSerializedFile(descriptor)
    response: Any = message_factory.GetMessageClass(
        pool.FindMessageTypeByName("tensord.v1.ListOpsResponse")
    )
    types = pool.FindEnumTypeByName("tensord.v1.ParameterType").values_by_number
    command = ["tensord", "--listen=127.0.0.1:0", "--lifeline"]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as daemon:
        assert daemon.stderr is not None
        address = next(line for line in daemon.stderr if "listening on" in line).split()[-1]
        with grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)]) as channel:
            method: Any = channel.unary_unary("/tensord.v1.TensorService/ListOps")
            listing = response.FromString(method(b""))
    return [
        Op(
            op.name,
            op.summary,
            [
                Parameter(
                    p.name,
                    types[p.type].name.removeprefix("PARAMETER_TYPE_").lower(),
                    p.default_value,
                    p.optional,
                    p.keyword_only,
                )
                for p in op.parameters
            ],
            op.in_place,
            op.variadic,
            list(op.results),
            op.data_dependent,
            op.view,
            op.random,
            op.uses_other_tensors,
        )
        for op in listing.ops
    ]


def formatted(path: Path, text: str) -> str:
    for formatter in FORMATTERS.get(path.suffix, ()):
        text = subprocess.check_output([*formatter.split(), path], input=text, text=True)
    return text


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="fail if a file is out of date")
    check = parser.parse_args().check

    files = descriptor_pb2.FileDescriptorSet.FromString(
        (ROOT / "bazel-bin/proto/tensor_service.binpb").read_bytes()
    )
    descriptor = files.file[0].SerializeToString()
    ops = list_ops(descriptor)
    outputs = {
        "client/python/tensord/_schema/descriptor.py": python.descriptor(descriptor),
        "client/python/tensord/_schema/op_table.py": python.table(ops),
        "client/python/tensord/_generated/ops.py": python.functions(ops),
        "client/python/tensord/_generated/results.py": python.results(ops),
        **{
            f"client/python/tensord/_generated/{name}.py": python.functions(ops, name)
            for name in python.NAMESPACES
        },
        "client/python/tensord/_generated/methods.py": python.methods(ops),
        "client/cpp/tensord/ops.h": cpp.header(ops),
        "docs/ops.md": reference.page(ops),
    }
    stale = 0
    for name, source in outputs.items():
        path = ROOT / name
        text = formatted(path, source)
        if path.exists() and path.read_text() == text:
            continue
        if check:
            print(f"{name} is out of date: run ./dev generate", file=sys.stderr)
            stale += 1
        else:
            path.write_text(text)
    return min(stale, 1)


if __name__ == "__main__":
    sys.exit(main())
