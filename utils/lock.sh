#!/usr/bin/env bash
# Pins pyproject.toml's dependencies anew: requirements.lock for a run, and tests/requirements.lock
# for what the tests add. Needs uv, which gets the arguments, such as --upgrade-package av.
set -euo pipefail
cd "$(dirname "$0")/.."
all=$(mktemp)
trap 'rm "$all"' EXIT
compile=(uv pip compile pyproject.toml --universal --no-header --no-annotate)

cat requirements.lock tests/requirements.lock >"$all"
"${compile[@]}" --quiet --extra test --output-file "$all" "$@"
"${compile[@]}" --quiet --extra recipe --constraints "$all" --output-file requirements.lock
# pip adds the CUDA libraries itself, if the build of torch that it finds needs them.
grep -vxFf requirements.lock "$all" | grep -vE '^(nvidia-|cuda-|triton)' >tests/requirements.lock
