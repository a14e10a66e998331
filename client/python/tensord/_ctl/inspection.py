"""The commands that need no session, and so work on a daemon that has no room for one."""

from __future__ import annotations

import itertools
import sys
import time
from argparse import Namespace
from collections.abc import Iterator
from typing import Any

import grpc

from tensord._ctl.report import Exit, Failure, Report, size, span, table
from tensord._transport.channel import Channel

TIMEOUT_SECONDS = 10
CLEAR_SCREEN = "\x1b[H\x1b[J"
_STATES = ("connected", "running", "idle", "asleep", "ending")  # By tensord.v1.SessionState.
_EXITS = {
    grpc.StatusCode.UNAVAILABLE: Exit.UNREACHABLE,
    grpc.StatusCode.DEADLINE_EXCEEDED: Exit.UNREACHABLE,
    grpc.StatusCode.UNIMPLEMENTED: Exit.UNREACHABLE,
    grpc.StatusCode.UNAUTHENTICATED: Exit.DENIED,
    grpc.StatusCode.NOT_FOUND: Exit.ABSENT,
}


def call(channel: Channel, method: str, **fields: Any) -> Any:
    try:
        return channel.call(method, TIMEOUT_SECONDS, **fields)
    except grpc.RpcError as error:
        code, cause = _EXITS.get(error.code(), Exit.FAILED), str(error.details())
        if code == Exit.UNREACHABLE:
            cause = f"cannot reach tensord at {channel.address}: {cause}; try `tensorctl doctor`"
        raise Failure(code, cause) from None


def _devices(daemon: Any) -> list[dict[str, Any]]:
    return [
        {
            "name": device.name,
            "description": device.description,
            "reserved_bytes": usage.reserved_bytes,
            "memory_bytes": device.memory_bytes,
        }
        for device, usage in zip(daemon.devices, daemon.usage.devices)
    ]


def _device_rows(daemon: Any) -> list[tuple[str, str]]:
    return [
        (d["name"], f"{size(d['reserved_bytes'])} of {size(d['memory_bytes'])}; {d['description']}")
        for d in _devices(daemon)
    ]


def status(channel: Channel, args: Namespace) -> Iterator[Report]:
    """show the daemon's version, health, devices and memory"""
    daemon = call(channel, "Inspect")
    health = daemon.problem
    data = {
        "address": channel.address,
        "version": daemon.release,
        "healthy": not health,
        "problem": health or None,
        "uptime_seconds": daemon.uptime_seconds,
        "user": daemon.user,
        "sessions": daemon.usage.daemon_sessions,
        "live_bytes": daemon.usage.daemon_live_bytes,
        "devices": _devices(daemon),
    }
    rows = [
        (
            "daemon",
            f"tensord {daemon.release} at {channel.address}, up {span(daemon.uptime_seconds)}",
        ),
        ("health", health or "serving"),
        ("user", daemon.user or "anyone"),
        ("sessions", f"{data['sessions']}, and {size(data['live_bytes'])} of tensors in all"),
    ]
    yield Report(data, table(rows + _device_rows(daemon)), Exit.FAILED if health else Exit.DONE)


def _sessions(before: Any, after: Any) -> list[dict[str, Any]]:
    earlier = {session.label: session for session in before.sessions}
    seconds = after.uptime_seconds - before.uptime_seconds
    sessions = []
    for now in after.sessions:
        then = earlier.get(now.label) or type(now)()
        launches = now.usage.kernel_launches - then.usage.kernel_launches
        state = _STATES[now.state] if now.state < len(_STATES) else "?"
        if state == "idle" and now.calls != then.calls and now.label in earlier:
            state = "running"
        devices = list(zip(after.devices, now.usage.devices))
        sessions.append(
            {
                "session": now.label,
                "user": now.user,
                "host": now.client.host,
                "process": now.client.process,
                "program": now.client.program,
                "state": state,
                "connected": now.connected,
                "age_seconds": now.age_seconds,
                "live_bytes": now.usage.live_bytes,
                "device_bytes": {d.name: use.live_bytes - use.spilled_bytes for d, use in devices},
                "spilled_bytes": sum(use.spilled_bytes for _, use in devices),
                "live_handles": now.usage.live_handles,
                "ops_per_second": max(now.calls - then.calls, 0) / seconds,
                "kernels_per_second": max(launches, 0) / seconds,
            }
        )
    return sorted(sessions, key=lambda session: (-session["live_bytes"], session["session"]))


def _users(daemon: Any) -> list[dict[str, Any]]:
    return [
        {
            "user": each.user,
            "sessions": each.sessions,
            "asleep": each.asleep,
            "device_bytes": {d.name: held for d, held in zip(daemon.devices, each.device_bytes)},
            "spilled_bytes": each.spilled_bytes,
        }
        for each in daemon.users
    ]


def _memory(entry: dict[str, Any], devices: list[str]) -> list[str]:
    held = [entry["device_bytes"].get(device, 0) for device in devices]
    return [size(count) if count else "-" for count in (*held, entry["spilled_bytes"])]


def _tables(
    devices: list[str], users: list[dict[str, Any]], sessions: list[dict[str, Any]]
) -> list[str]:
    places = [*map(str.upper, devices), "SPILLED"]
    user_rows = [
        (each["user"] or "-", each["sessions"], each["asleep"], *_memory(each, devices))
        for each in users
    ]
    session_rows = [
        (
            each["session"],
            each["user"] or "-",
            each["host"] or "-",
            each["process"] or "-",
            each["program"] or "-",
            each["state"] if each["connected"] or each["state"] in ("asleep", "ending") else "away",
            span(each["age_seconds"]),
            *_memory(each, devices),
            each["live_handles"],
            round(each["ops_per_second"]),
            round(each["kernels_per_second"]),
        )
        for each in sessions
    ]
    titles = [
        *"SESSION USER HOST PID PROGRAM STATE AGE".split(),
        *places,
        "TENSORS",
        "OPS/S",
        "KERNELS/S",
    ]
    return [
        *table([["USER", "SESSIONS", "ASLEEP", *places], *user_rows]),
        "",
        *table([titles, *session_rows]),
    ]


def top(channel: Channel, args: Namespace) -> Iterator[Report]:
    """watch each user's memory, and your sessions or as an administrator all"""
    is_live = args.count is None and sys.stdout.isatty() and "json" not in args
    after = call(channel, "Inspect")
    for _ in itertools.count() if is_live else range(args.count or 1):
        time.sleep(args.interval)
        before, after = after, call(channel, "Inspect")
        users, sessions = _users(after), _sessions(before, after)
        devices = [device.name for device in after.devices]
        lines = [*table(_device_rows(after)), "", *_tables(devices, users, sessions)]
        lines[0] = CLEAR_SCREEN * is_live + lines[0]
        yield Report({"devices": _devices(after), "users": users, "sessions": sessions}, lines)


def kill(channel: Channel, args: Namespace) -> Iterator[Report]:
    """end a session, stop its work and free its memory"""
    call(channel, "Kill", label=args.session)
    yield Report({"killed": args.session}, [])
