import subprocess

import pytest

from recipe_support import ROOT

SCRIPT = """
set -eu
help_message="usage
  --work-dir DIR  where, unlike --models
  --clean true    whether"
work_dir=here clean=false models=mine
. "$0"
parse_options "$@"
printf '%s\\n' "$work_dir" "$clean" "$models" "$help" ${other_arguments[@]+"${other_arguments[@]}"}
"""


def run_parser(*arguments):
    command = ["bash", "-c", SCRIPT, ROOT / "utils/parse_options.sh", *arguments]
    return subprocess.run(command, capture_output=True, text=True)


@pytest.mark.parametrize("form", [["--work-dir", "{}"], ["--work_dir", "{}"], ["--work-dir={}"]])
def test_value_is_never_evaluated(form):
    value = "a b=$(echo no) `echo no` '\"; *%s"
    result = run_parser(*[word.format(value) for word in form])
    assert result.stdout.splitlines() == [value, "false", "mine", "false"]


def test_boolean_option_without_value_is_true():
    assert run_parser("--clean", "--work-dir", "x").stdout.split()[:2] == ["x", "true"]


def test_other_options_are_passed_on_in_order():
    result = run_parser("--models", "a b", "--clean", "true", "--help", "--work")
    assert result.stdout.splitlines() == [
        "here",
        "true",
        "mine",
        "true",
        "--models",
        "a b",
        "--work",
    ]


@pytest.mark.parametrize(
    "arguments",
    [["--clean", "yes"], ["--work-dir"], ["--work-dir", ""], ["--work-dir", "--clean", "true"]],
)
def test_invalid_value_error_names_its_option(arguments):
    result = run_parser(*arguments)
    assert result.returncode == 2
    assert arguments[0] in result.stderr
