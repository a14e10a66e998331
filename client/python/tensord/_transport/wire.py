"""The protobuf encoding of what the client sends, and the classes for what it receives.

Building a message object for each op would cost more than all the rest of the client. So commands
are written as bytes, and a call is a template into which `struct` packs what changes. The classes
come from a descriptor and not from generated code, which would tie the client to one protobuf.
"""

from __future__ import annotations

import struct
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from google.protobuf import descriptor_pool, message_factory

from tensord._schema.descriptor import FILE_DESCRIPTOR

SERVICE = "/tensord.v1.TensorService/"
PROTOCOL_VERSION = 1
PIECE_BYTES = 1 << 20
MAX_COMMAND_BYTES = 2 << 20

_pool = descriptor_pool.DescriptorPool()
_pool.AddSerializedFile(FILE_DESCRIPTOR)


def message_class(name: str) -> Any:
    return message_factory.GetMessageClass(_pool.FindMessageTypeByName(f"tensord.v1.{name}"))


def encode(name: str, /, **fields: Any) -> bytes:
    encoded: bytes = message_class(name)(**fields).SerializeToString()
    return encoded


SessionResponse = message_class("SessionResponse")
Argument = message_class("Argument")
Literal = message_class("Literal")
Call = message_class("Call")
Define = message_class("Define")
Share = message_class("Share")

ALIASING_NONE, ALIASING_SAME, ALIASING_VIEW, ALIASING_DETACHED = range(4)


class Blank(NamedTuple):
    """A place in a template, for a value with this `struct` format."""

    format: str
    word: int = 0  # For a user of the template who fills it from a list: the place in that list.


Parts = Sequence[bytes | Blank]


def varint(value: int) -> bytes:
    encoded = bytearray()
    while value > 0x7F:
        encoded.append(value & 0x7F | 0x80)
        value >>= 7
    encoded.append(value)
    return bytes(encoded)


def header(number: int, size: int) -> bytes:
    """What comes before `size` bytes in a field of bytes, or of a message."""
    return bytes([number << 3 | 2]) + varint(size)


def _size(parts: Parts) -> int:
    return sum(struct.calcsize(p.format) if isinstance(p, Blank) else len(p) for p in parts)


def nested(number: int, parts: Parts) -> Parts:
    return [header(number, _size(parts)), *parts]


def fixed(number: int, format: str = "Q", word: int = 0) -> Parts:
    return [bytes([number << 3 | 1]), Blank(format, word)]


# The forms of an Argument whose value is left blank.
TENSOR = fixed(2)
NUMBERS: dict[type, Parts] = {
    bool: [b"\x28", Blank("?")],
    int: fixed(6, "q"),
    float: fixed(7, "d"),
}


COMPLEX = nested(11, [*fixed(1, "d"), *fixed(2, "d")])


def tensor_list(count: int) -> Parts:
    return nested(3, nested(1, [Blank("Q")] * count))


def literal(code: int, shape: Iterable[int], device: str, size: int, word: int = 0) -> Parts:
    constants = Literal(dtype=code, shape=shape, device=device).SerializeToString()
    return nested(4, [constants, *nested(3, [Blank(f"{size}s", word)])])


def constant(**value: Any) -> Parts:
    return [Argument(**value).SerializeToString()]


class Template:
    """Commands within a batch, with blanks."""

    __slots__ = ("_pack", "_values", "blanks", "size")

    def __init__(self, *commands: Parts) -> None:
        values: list[Any] = [b""]
        layout = "<"
        self.blanks: list[Blank] = []
        for part in (part for command in commands for part in nested(2, command)):
            if isinstance(part, Blank):
                self.blanks.append(part)
                layout += f"{len(values[-1])}s{part.format}"
                values += (None, b"")
            else:
                values[-1] += part
        packer = struct.Struct(f"{layout}{len(values[-1])}s")
        self._pack = packer.pack
        self._values = values
        self.size = packer.size

    def fill(self, blanks: Sequence[Any]) -> bytes:
        values = self._values.copy()
        values[1::2] = blanks
        return self._pack(*values)

    def constants(self) -> list[bytes]:
        """What lies before, between and after the blanks."""
        return self._values[::2]


def call(
    arguments: Iterable[Parts], describe: bool = False, extra: Parts = (), **fields: Any
) -> Template:
    """Its blanks are the arguments' and `extra`'s, the result's handle, the site and, to describe,
    the tag."""
    parts = [*(part for argument in arguments for part in nested(2, argument)), *extra]
    body = [Call(describe=describe, **fields).SerializeToString(), *parts, *fixed(3), *fixed(8)]
    return Template([*nested(1, body), *(_TAG if describe else ())])


_TAG = fixed(15)
READ = Template([*nested(3, [*fixed(1), b"\x10\x01"]), *_TAG])  # Of a handle, and raw.
SYNCHRONIZE = Template([*nested(4, []), *_TAG])
STATS = Template([*nested(5, []), *_TAG])
DESCRIBE = call([TENSOR], describe=True, op="detach")
SAME = call([TENSOR], op="to")  # Gives a tensor a second handle.


def define(commands: list[bytes], **fields: Any) -> Template:
    """The commands are as they would be in a batch. The one blank is the tag."""
    return Template([*nested(7, [Define(**fields).SerializeToString(), b"".join(commands)]), *_TAG])


def command(**kind: Any) -> Template:
    """For one that is rare enough to be built as a message. The one blank is the tag."""
    return Template([encode("Command", **kind), *_TAG])


def share(**fields: Any) -> Template:
    """Its blanks are the handle and the tag."""
    return Template([*nested(6, [Share(**fields).SerializeToString(), *fixed(1)]), *_TAG])


def data_in(response: bytes) -> memoryview:
    """The one field of a DownloadResponse, without the copy that parsing would make."""
    start = 2
    while response[start - 1] & 0x80:
        start += 1
    return memoryview(response)[start:]


# release(RELEASE, handle) is a whole command.
RELEASE = header(2, 9) + b"\x11"
release = struct.Struct("<3sQ").pack


def batch(sequence: int, confirmed: int, commands: bytes) -> bytes:
    """A whole SessionRequest."""
    numbers = b"\x08" + varint(sequence) + b"\x18" + varint(confirmed)
    return b"".join([header(2, len(numbers) + len(commands)), numbers, commands])
