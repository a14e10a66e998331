"""The client's release, and what to say when the daemon's is another."""

from __future__ import annotations

import re

RELEASE = "0.2.0"
FIRST_RELEASE = "0.1.0"  # Its daemon does not name its release when a session opens.

# How a daemon of any release refuses a command, an op, a parameter or a dtype that it lacks.
_NOT_KNOWN = re.compile(
    r"a kind that this daemon does not know|unknown op '|there is no parameter '"
    r"|takes at most \d+ arguments|is not a dtype"
)


def is_older(release: str, other: str = RELEASE) -> bool:
    def numbers(text: str) -> list[int]:
        return [int(number) for number in re.findall(r"\d+", text)]

    return numbers(release or FIRST_RELEASE) < numbers(other)


def advice(daemon_release: str) -> str:
    """Says which end is the older. The releases must differ."""
    older = "daemon" if is_older(daemon_release) else "client"
    theirs = daemon_release or FIRST_RELEASE
    return f"the client is tensord {RELEASE} and the daemon is {theirs}: upgrade the {older}"


def explained(message: str, daemon_release: str) -> str:
    """Adds advice to an error that the daemon's age may have caused."""
    if _NOT_KNOWN.search(message) and is_older(daemon_release):
        return f"{message}; {advice(daemon_release)}"
    return message
