"""Gathers the licences of the conda packages that some files come from."""

import json
import shutil
from pathlib import Path
from typing import Any

# GCC's runtime libraries come with the text of their exception alone, so other packages of the
# build environment lend the licences. The LGPL is that of libquadmath.
_LENT = {
    "GPL-3.0.txt": ("ld_impl_linux-64", "COPYING3"),
    "LGPL-2.1.txt": ("libiconv", "COPYING.LIB"),
}


def _folder(package: dict[str, Any]) -> Path:
    return Path(package["extracted_package_dir"], "info/licenses")


def _texts(prefix: Path, package: dict[str, Any]) -> dict[Path, Path]:
    """For each text, its place in the package's own folder of licences."""
    folder = _folder(package)
    texts = {path: path.relative_to(folder) for path in folder.rglob("*") if path.is_file()}
    installed = (Path(name) for name in package["files"] if name.startswith("share/licenses/"))
    return texts | {prefix / path: Path(path.name) for path in installed}


def collect(prefix: Path, files: list[Path], target: Path) -> None:
    unclaimed = {str(path.resolve().relative_to(prefix.resolve())) for path in files}
    summary = []
    records = (json.loads(path.read_text()) for path in sorted(prefix.glob("conda-meta/*.json")))
    packages = {package["name"]: package for package in records}
    for name, package in packages.items():
        if unclaimed.isdisjoint(package["files"]):
            continue
        unclaimed.difference_update(package["files"])
        texts = _texts(prefix, package)
        if not texts:
            raise SystemExit(
                f"conda's package cache no longer has the licence of {name}; "
                f"delete {prefix} to have it installed again"
            )
        if "GCC-exception" in package["license"]:
            for title, (lender, file) in _LENT.items():
                texts[_folder(packages[lender]) / file] = Path(title)
        for source, place in texts.items():
            (target / name / place).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, target / name / place)
        summary.append(f"{name} {package['version']}: {package['license']}\n")
    if unclaimed:
        raise SystemExit(f"no package has {sorted(unclaimed)}")
    (target / "SUMMARY").write_text("These are conda-forge's builds.\n\n" + "".join(summary))
