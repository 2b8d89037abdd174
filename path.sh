# shellcheck shell=bash
# The environment. Source it; the first use makes .venv from the pinned versions.

FLOORHOLDER_ROOT=$(CDPATH='' cd -- "$(dirname -- "${BASH_SOURCE[0]:-$0}")" && pwd -P)
export FLOORHOLDER_ROOT LC_ALL=C PYTHONUTF8=1

_floorholder_install() {
  local python version venv=$FLOORHOLDER_ROOT/.venv
  if [[ -x $venv/bin/python && -f $venv/installed &&
    $(<"$venv/installed") == "$FLOORHOLDER_ROOT"$'\n'"$(<"$FLOORHOLDER_ROOT/requirements.lock")" ]]; then
    return 0
  fi
  version=$(<"$FLOORHOLDER_ROOT/.python-version")
  for python in "python$version" python3; do
    # In the checkout, where pyenv and uv see .python-version.
    if python=$(cd "$FLOORHOLDER_ROOT" && "$python" -c "
import os, sys
assert sys.version.startswith('$version.')
print(os.path.realpath(sys.executable))" 2>/dev/null); then
      "$python" "$FLOORHOLDER_ROOT/utils/make_venv.py" "$FLOORHOLDER_ROOT" >&2
      return
    fi
  done
  echo "floorholder needs Python $version on the PATH, as python$version or python3." >&2
  echo "One way to get it: uv python install $version" >&2
  return 1
}
_floorholder_install || return 1

export PATH="$FLOORHOLDER_ROOT/.venv/bin:$FLOORHOLDER_ROOT/utils:$PATH"
