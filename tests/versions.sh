#!/usr/bin/env bash
# Installs the wheel outside the checkout, with the oldest or the newest dependencies that it
# allows, and diarizes a corpus directory with empty caches. Fails if the DER is above 20%.
# usage: tests/versions.sh lowest-direct|highest [CORPUS]
set -euo pipefail
root=$(CDPATH='' cd -- "$(dirname -- "$0")/.." && pwd -P)
resolution=${1:?usage: tests/versions.sh lowest-direct|highest [CORPUS]}
corpus=$(CDPATH='' cd -- "${2:-$root/data/demo/test}" && pwd -P)

temporary_directory=$(mktemp -d)
trap 'rm -rf "$temporary_directory"' EXIT
(cd "$root" && "python$(<.python-version)" -m venv "$temporary_directory/venv")
cd "$temporary_directory"
export PATH=$temporary_directory/venv/bin:$PATH
pip=(pip --quiet --disable-pip-version-check)
"${pip[@]}" wheel --no-deps "$root"
if [[ $resolution == highest ]]; then
  "${pip[@]}" install --no-compile ./floorholder-*.whl
else
  # uv treats a wheel's dependencies as indirect, so it also gets the project's own list.
  "${pip[@]}" install uv
  uv pip install -q --python venv --resolution "$resolution" -r "$root/pyproject.toml" ./floorholder-*.whl
fi

export XDG_CACHE_HOME=$temporary_directory/cache HF_HOME=$temporary_directory/hub HF_HUB_CACHE=$temporary_directory/hub/models
floorholder diarize "$corpus/audio" -o out --format rttm,json,csv,txt,srt,vtt,textgrid,eaf,html
floorholder score "$corpus/ref.rttm" out --uem "$corpus/ref.uem" --json |
  python -c 'import json, sys; print(der := json.load(sys.stdin)["overall"]["der"]); sys.exit(der > 20)'
