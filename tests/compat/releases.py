"""The releases so far. Each has a folder here, with what it offered and what it stored."""

import subprocess
from pathlib import Path

from support.processes import ROOT

COMMITS = {"0.1.0": "65d5962"}


def folder_of(release):
    return Path(__file__).parent / release


def check_out(release, folder, *paths):
    """Unpacks some of a release's files from the git history, which must not be shallow."""
    archive = subprocess.check_output(["git", "-C", ROOT, "archive", COMMITS[release], *paths])
    subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
    return folder
