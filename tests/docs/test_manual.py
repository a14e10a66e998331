"""The manual's code runs and prints what it says, and its links lead somewhere.

test_packages.py builds its C++.
"""

import json
import re
import sys

import pytest
from support.daemon_process import DaemonProcess
from support.processes import ROOT, run

import tensord as td

PAGES = {
    str(path.relative_to(ROOT)): path for path in [ROOT / "README.md", *ROOT.glob("docs/*.md")]
}


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", PAGES[page].read_text(), re.DOTALL)


@pytest.fixture
def address():
    with DaemonProcess() as daemon:
        yield daemon.address


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, marks=[pytest.mark.cuda] * (page == "docs/cuda.md"))
        for page in sorted(PAGES)
        if blocks(page, "python")
    ],
)
def test_the_python_prints_what_its_comments_say(page, address, tmp_path):
    code = "".join(blocks(page, "python"))
    expected = re.findall(r"print.*  # (.*)", code)
    printed = run(sys.executable, "-c", code, address=address, cwd=tmp_path).splitlines()
    assert expected and printed[: len(expected)] == expected


@pytest.mark.parametrize("page", ["README.md", "docs/protocol.md"])
def test_the_grpcurl_recipes_give_the_values_that_are_promised(page, address):
    given = []
    for block in [block for block in blocks(page, "sh") if "grpcurl" in block]:
        output = run("bash", "-ec", block.replace("127.0.0.1:7460", address))
        if '"read"' in block:
            given.append(", ".join(map(str, json.loads(output)["replies"][-1]["tensor"]["values"])))
    assert given and given == re.findall(r"values are (.*):", PAGES[page].read_text())


def test_the_tensorctl_commands_run(address, tmp_path):
    td.save({"w": td.ones(2)}, tmp_path / "model.safetensors")
    run("bash", "-ec", *blocks("docs/tensorctl.md", "sh"), address=address, cwd=tmp_path)
    assert td.load(tmp_path / "copy.safetensors")["w"].tolist() == [1, 1]


def test_the_worked_op_is_the_one_in_the_source():
    sources = [*ROOT.glob("core/ops/*/*.cc"), *ROOT.glob("tests/op_table/*.py")]
    source = "".join("".join(path.read_text().split()) for path in sources)
    excerpts = blocks("docs/contributing.md", "(?:cpp|py)")
    assert len(excerpts) == 3 and all("".join(each.split()) in source for each in excerpts)


def anchors(path):
    titles = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", sorted(PAGES))
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)# ]*)#?([^) ]*)\)", PAGES[page].read_text()):
        target = PAGES[page].parent / file if file else PAGES[page]
        assert target.exists() and (not anchor or anchor in anchors(target)), (file, anchor)
