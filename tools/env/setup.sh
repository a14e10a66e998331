# Installs what ./dev needs, outside the checkout and without root. Sourced by ./dev.
#
# An environment's folder is named after the hash of its pin files. So a changed pin makes a new
# environment, and checkouts with equal pins share one.

CACHE=${TENSORD_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/tensord}
PINS=$ROOT/tools/env

say() { printf 'dev: %s\n' "$*" >&2; }
die() {
  say "$@"
  exit 1
}

pinned() { grep -hv '^#' "$@"; }

# prefix_for NAME PIN_FILE...
prefix_for() { echo "$CACHE/$1-$(pinned "${@:2}" | sha256sum | cut -c1-10)"; }

conda_tool() {
  local tool
  for tool in micromamba mamba conda "${MAMBA_EXE:-}" "${CONDA_EXE:-}"; do
    if [[ -n $tool ]] && command -v "$tool"; then return; fi
  done
  die "the toolchain comes from conda-forge, and none of micromamba, mamba and conda is on PATH.
Micromamba is one file and needs no root. Install it as described at
  https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html
and run this command again."
}

# once PREFIX COMMAND...: runs COMMAND to fill PREFIX, unless an earlier run completed it.
once() {
  local prefix=$1
  [[ -e $prefix/.complete ]] && return
  mkdir -p "$CACHE"
  (
    if command -v flock >/dev/null; then flock 9; fi
    [[ -e $prefix/.complete ]] && exit
    say "installing $prefix (once)"
    rm -rf "$prefix"
    "${@:2}" >"$prefix.log" 2>&1 || {
      tail -n 30 "$prefix.log" >&2
      die "the installation failed; the full log is $prefix.log"
    }
    touch "$prefix/.complete"
  ) 9>"$prefix.lock"
}

# conda_env VARIABLE NAME: installs NAME.conda and exports its prefix as VARIABLE.
conda_env() {
  local prefix tool specs
  prefix=$(prefix_for "$2-tools" "$PINS/$2.conda")
  if [[ ! -e $prefix/.complete ]]; then
    tool=$(conda_tool)
    mapfile -t specs < <(pinned "$PINS/$2.conda")
    once "$prefix" "$tool" create -y -p "$prefix" --override-channels -c conda-forge "${specs[@]}"
  fi
  export "$1=$prefix"
}

make_venv() {
  local prefix=$1 file requirements=()
  for file in "${@:2}"; do requirements+=(-r "$file"); done
  "$PYTHON_PREFIX/bin/python" -m venv "$prefix" &&
    "$prefix/bin/python" -m pip install --no-cache-dir "${requirements[@]}"
}

# python_env VARIABLE NAME...: installs each NAME.pip in one virtual environment, and exports its
# prefix as VARIABLE.
python_env() {
  local prefix name files=()
  conda_env PYTHON_PREFIX python
  for name in "${@:2}"; do files+=("$PINS/$name.pip"); done
  prefix=$(prefix_for "$name-python" "$PINS/python.conda" "${files[@]}")
  once "$prefix" make_venv "$prefix" "${files[@]}"
  export "$1=$prefix"
}

# python_package VARIABLE NAME: unpacks the wheels of NAME.pip without their dependencies, and
# exports the folder as VARIABLE.
python_package() {
  local prefix
  conda_env PYTHON_PREFIX python
  prefix=$(prefix_for "$2-package" "$PINS/$2.pip")
  # Without -E it would load the packages of whichever pip is building a wheel.
  once "$prefix" "$PYTHON_PREFIX/bin/python" -E -m pip install --no-cache-dir --no-deps --no-compile \
    --target="$prefix" -r "$PINS/$2.pip"
  export "$1=$prefix"
}
