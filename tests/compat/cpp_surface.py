"""Lists the public declarations of the C++ client's headers, in the form of surface.py."""

import re

_NOISE = re.compile(r"//[^\n]*|^#[^\n]*", re.MULTILINE)
_SCOPE = re.compile(r"(namespace|class|struct|enum class) (\w+)")
_ACCESS = re.compile(r"\b(public|private):")
_TEMPLATE = re.compile(r"template <[^<>]*> (requires .*?<T> \|\| Element<T> )?|\binline ")
_CALLABLE = re.compile(r"(.*?)(operator\(\)|operator[^\w(]+|~?[\w:]+)\(")


def _closing(text, start):
    """The index of the bracket that closes the one at `start`."""
    depth = 0
    for i in range(start, len(text)):
        depth += (text[i] in "({") - (text[i] in ")}")
        if depth == 0:
            return i
    raise ValueError(f"unbalanced brackets in {text[start:][:60]}")


def _statements(text):
    """Yields the head of each statement, and what it has in braces."""
    start = i = 0
    while i < len(text):
        if text[i] == "(":
            i = _closing(text, i)
        elif text[i] in ";{":
            end = _closing(text, i) if text[i] == "{" else i
            yield text[start:i].strip(), text[i + 1 : end]
            start, i = end + 1, end
        i += 1


def _parameters(text):
    """A Site is left out, as it always comes last and callers do not give it."""
    parts, depth = [""], 0
    for char in text:
        depth += (char in "<({") - (char in ">)}")
        if char == "," and depth == 0:
            parts.append("")
        else:
            parts[-1] += char
    for i, part in enumerate(p.strip() for p in parts if p.strip() and "Site site" not in p):
        declared, _, default = part.partition(" = ")
        kind = re.sub(r" [a-z_0-9]+$", "", declared).replace(" ", "_")
        yield f"{i}:{kind}" + f"={default.replace(' ', '')}" * bool(default)


def _declarations(text, scope, is_public=True):
    for head, body in _statements(text):
        *access, head = _ACCESS.split(head)
        is_public = access[-1] == "public" if access else is_public
        head = _TEMPLATE.sub("", head.strip())
        if not (head and is_public):
            continue
        if opened := _SCOPE.fullmatch(head):
            kind, name = opened.groups()
            if kind == "enum class":
                members = [member.split()[0] for member in body.split(",") if member.strip()]
                yield from ((f"{scope}{name}::{each}@{i}", []) for i, each in enumerate(members))
            elif name != "internal":
                yield from _declarations(body, f"{scope}{name}::", kind != "class")
        elif not head.startswith(("using", "concept")) and (called := _CALLABLE.match(head)):
            inside = head[called.end() : _closing(head, called.end() - 1)]
            result = called[1].strip().replace(" ", "_")
            yield f"{scope}{called[2]}" + f"->{result}" * bool(result), list(_parameters(inside))
        else:
            yield scope + head.replace(" ", "_"), []


def entries(folder):
    for header in sorted(folder.glob("*.h")):
        text = " ".join(_NOISE.sub("", header.read_text()).split())
        for name, parameters in _declarations(text, ""):
            yield f"cpp {name}", parameters
