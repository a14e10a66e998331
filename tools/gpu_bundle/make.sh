#!/usr/bin/env bash
# Packs dist/tensord-gpu-bundle.tar.xz. Run it as `./dev gpu-bundle`.
set -euo pipefail
cd "$(dirname "$0")/../.."

MAX_BYTES=$((55 << 20))
archive=$PWD/dist/tensord-gpu-bundle.tar.xz
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
bundle=$stage/tensord-gpu-bundle
mkdir -p "$bundle"/{bin,lib} dist

# The daemon and the libraries that it takes from the build environment. glibc is the host's.
cp bazel-bin/server/tensord "$bundle/lib/tensord"
env -u LD_LIBRARY_PATH ldd bazel-bin/server/tensord |
  awk -v prefix="$TENSORD_BUILD_PREFIX" 'index($3, prefix) == 1 { print $1, $3 }' |
  while read -r name path; do cp -L "$path" "$bundle/lib/$name"; done
chmod u+w "$bundle"/lib/*
"$TENSORD_BUILD_PREFIX/bin/x86_64-conda-linux-gnu-strip" --strip-debug "$bundle"/lib/*

cp tools/gpu_bundle/tensord "$bundle/bin/"
cp tools/gpu_bundle/run "$bundle/"
tar -c --exclude=__pycache__ --exclude=emulator LICENSE client/python tests | tar -x -C "$bundle"
XZ_OPT='-T0 -3' tar -cJf "$archive" -C "$stage" tensord-gpu-bundle

bytes=$(stat -c %s "$archive")
echo "$archive: $((bytes >> 20)) MiB"
((bytes <= MAX_BYTES)) || {
  echo "that is more than the $((MAX_BYTES >> 20)) MiB allowed" >&2
  exit 1
}
