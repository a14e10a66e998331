"""Text from elsewhere, on its way to a terminal."""


def printable(text: object) -> str:
    """Names are other users' words, and must not reach the terminal as commands."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(text))
