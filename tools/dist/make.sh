#!/usr/bin/env bash
# Writes the two wheels and the two archives to a folder. Run it as `./dev dist`.
set -euo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)
out=${1:-$root/dist}
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
mkdir -p "$out"
release=$(sed -n 's/.*kRelease = "\(.*\)".*/\1/p' "$root/server/base/version.h")

# archive PART NAME
archive() {
  local name=$2-$release-linux-x86_64
  "$root/dev" stage "$1" "$stage/$name"
  tar -czf "$out/$name.tar.gz" --owner=0 --group=0 -C "$stage" "$name"
  echo "$out/$name.tar.gz"
}

archive daemon tensord
archive cpp tensord-cpp
for project in "$root" "$root/server"; do
  python -m build --quiet --wheel --no-isolation --outdir "$out" "$project"
done
