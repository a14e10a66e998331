"""Lays out a build result with the libraries that it needs, so that it runs from any folder.

`./dev stage` runs this, after building.
"""

import argparse
import os
import re
import shutil
import subprocess
from pathlib import Path

import licenses

ROOT = Path(__file__).resolve().parents[2]
BUILD_PREFIX = Path(os.environ["TENSORD_BUILD_PREFIX"])
RELEASE = re.findall(r'kRelease = "(.*)"', (ROOT / "server/base/version.h").read_text())[0]


def copy(source: Path, target: Path) -> Path:
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source, target)
    target.chmod(0o755 if os.access(source, os.X_OK) else 0o644)
    return target


def libraries_of(binary: Path) -> list[Path]:
    """Those of the build environment. glibc is the host's."""
    listing = subprocess.check_output(["env", "-u", "LD_LIBRARY_PATH", "ldd", binary], text=True)
    paths = (Path(os.path.normpath(path)) for path in re.findall(r"=> (.*) \(0x", listing))
    return [path for path in paths if path.is_relative_to(BUILD_PREFIX)]


def place(binary: Path, target: Path, folder: Path, search: list[str]) -> list[Path]:
    """Copies a binary, and its libraries to `folder`, where they find each other already."""
    libraries = libraries_of(binary)
    copies = [copy(binary, target), *(copy(path, folder / path.name) for path in libraries)]
    strip = BUILD_PREFIX / "bin/x86_64-conda-linux-gnu-strip"
    subprocess.run([strip, "--strip-debug", *copies], check=True)
    # Unlike a RUNPATH, this comes before LD_LIBRARY_PATH, which may have other builds of them.
    patchelf = Path(os.environ["TENSORD_PACK_PREFIX"], "bin/patchelf")
    path = ":".join(f"$ORIGIN/{each}" for each in search)
    subprocess.run([patchelf, "--force-rpath", "--set-rpath", path, target], check=True)
    return libraries


def stage_daemon(prefix: Path, search: list[str]) -> None:
    binary = ROOT / "bazel-bin/server/tensord"
    libraries = place(binary, prefix / "bin/tensord", prefix / "lib", ["../lib", *search])
    copy(ROOT / "deploy/tensord.flags", prefix / "share/tensord.flags")
    copy(ROOT / "deploy/systemd/tensord.service", prefix / "share/tensord.service")
    headers = [
        BUILD_PREFIX / "include/nlohmann/json.hpp",
        BUILD_PREFIX / "include/dlib/fft/kiss_fft.h",
    ]
    licenses.collect(BUILD_PREFIX, libraries + headers, prefix / "licenses/third_party")
    copy(ROOT / "tools/dist/kissfft.txt", prefix / "licenses/third_party/kissfft/COPYING")
    frontend = Path(os.environ["TENSORD_CUDNN_FRONTEND_PREFIX"])
    for text in frontend.glob("*.dist-info/licenses/*"):
        copy(text, prefix / "licenses/third_party/cudnn-frontend" / text.name)
    copy(ROOT / "LICENSE", prefix / "licenses/LICENSE")


def stage_cpp(prefix: Path) -> None:
    """Nothing lands where it could hide a system's own gRPC or Abseil."""
    folder, name = prefix / "lib/tensord", "libtensord.so.0"
    libraries = place(ROOT / "bazel-bin/client/cpp" / name, folder / name, folder, ["."])
    # The headers have inline calls into Abseil, and the host's C++ library may be too old.
    needed = " ".join(path.name for path in libraries if re.match(r"libabsl_|libstdc", path.name))
    (folder / "libtensord.so").write_text(f"INPUT({name} AS_NEEDED({needed}))\n")
    shutil.copytree(ROOT / "client/cpp/tensord", prefix / "include/tensord")
    shutil.copytree(BUILD_PREFIX / "include/absl", prefix / "include/tensord/third_party/absl")
    for template in (ROOT / "tools/dist/cpp").iterdir():
        kind = "pkgconfig" if template.suffix == ".pc" else "cmake/tensord"
        target = copy(template, prefix / "lib" / kind / template.name)
        target.write_text(target.read_text().replace("@RELEASE@", RELEASE))
    licenses.collect(BUILD_PREFIX, libraries, prefix / "share/tensord/licenses/third_party")
    copy(ROOT / "LICENSE", prefix / "share/tensord/licenses/LICENSE")


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev stage", description=__doc__)
    parser.add_argument("part", choices=["daemon", "cpp"])
    parser.add_argument("prefix", type=Path)
    parser.add_argument("search", nargs="*", help="more folders with libraries, relative to bin/")
    args = parser.parse_args()
    if args.prefix.exists() and any(args.prefix.iterdir()):
        parser.error(f"{args.prefix} is not empty")
    if args.part == "daemon":
        stage_daemon(args.prefix, args.search)
    else:
        stage_cpp(args.prefix)


if __name__ == "__main__":
    main()
