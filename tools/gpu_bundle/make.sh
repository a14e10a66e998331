#!/usr/bin/env bash
# Packs dist/tensord-gpu-bundle.tar.xz. Run it as `./dev gpu-bundle`.
set -euo pipefail
cd "$(dirname "$0")/../.."

MAX_BYTES=$((55 << 20))
archive=$PWD/dist/tensord-gpu-bundle.tar.xz
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
bundle=$stage/tensord-gpu-bundle
mkdir -p dist

./dev stage daemon "$bundle"
cp tools/gpu_bundle/run "$bundle/"
tar -c --exclude=__pycache__ --exclude=emulator client/python tests | tar -x -C "$bundle"
XZ_OPT='-T0 -3' tar -cJf "$archive" -C "$stage" tensord-gpu-bundle

bytes=$(stat -c %s "$archive")
echo "$archive: $((bytes >> 20)) MiB"
((bytes <= MAX_BYTES)) || {
  echo "that is more than the $((MAX_BYTES >> 20)) MiB allowed" >&2
  exit 1
}
