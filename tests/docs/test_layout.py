"""The tree has the shape that docs/architecture.md describes."""

import graphlib
import re
from pathlib import Path

from support.processes import ROOT, run

FILES = [Path(name) for name in run("git", "-C", ROOT, "ls-files").splitlines()]


def test_the_cpp_folders_include_each_other_in_one_direction():
    includes = {}
    for file in FILES:
        is_source = file.suffix in (".h", ".cc") and "_test" not in file.stem
        if is_source and file.parts[0] in ("core", "server"):
            folder = "/".join(file.parent.parts[:2])
            found = re.findall(r'#include "((?:core|server)/\w+)/', (ROOT / file).read_text())
            includes.setdefault(folder, set()).update(set(found) - {folder})
    assert len(includes) > 15
    graphlib.TopologicalSorter(includes).prepare()
    assert not any("server" in each for f in includes if "core" in f for each in includes[f])


def test_the_architecture_page_shows_every_folder():
    page = (ROOT / "docs/architecture.md").read_text()
    roots = "client", "core", "server", "tests", "tools"
    folders = {file.parent for file in FILES if file.parts[0] in roots}
    # A release's records, and Bazel's stubs, are each shown as a whole.
    shown = {f for f in folders if not re.search(r"tests/compat/|stubs/", str(f))}
    assert sorted(str(f) for f in shown if f"{f.name}/" not in page) == []
