# shellcheck shell=bash
# The environment of path.sh, with the test tools added to .venv. Source it at the top of the checkout.

# shellcheck source=path.sh
. ./path.sh || return 1
if ! cmp -s tests/requirements.lock .venv/test-tools; then
  echo "Adding the test tools to .venv." >&2
  python -m pip install -q --disable-pip-version-check --no-compile \
    --requirement tests/requirements.lock --constraint requirements.lock >&2 || return 1
  cp tests/requirements.lock .venv/test-tools
fi
