"""The manual's links lead somewhere, it names every option, and its examples run as written."""

import os
import re
import subprocess
import sys
from dataclasses import fields
from pathlib import Path

import pandas as pd
import pytest

from floorholder.config.settings import Settings
from recipe_support import ROOT, count_computed_tasks, run_recipe

PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), ROOT / "data/demo/README.md"]


def extract_code_blocks(page, language):
    actual = re.findall(r"^```(\w*)\n(.*?)^```", page.read_text("utf-8"), re.MULTILINE | re.DOTALL)
    return [text for kind, text in actual if kind == language]


def list_anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_and_scripts_exist(page):
    text = page.read_text("utf-8")
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / file if file else page
        assert target.exists() and (not anchor or anchor in list_anchors(target)), (
            f"{file}#{anchor}"
        )
    for script in re.findall(r"\b(?:local|utils|tests)/[\w/]+\.(?:py|sh)\b", text):
        assert (ROOT / script).exists(), script


def test_every_option_is_described():
    described = set(re.findall(r"`--([\w-]+)", (ROOT / "docs/options.md").read_text("utf-8")))
    assert {option.name.replace("_", "-") for option in fields(Settings)} <= described


def run_page(page, directory):
    """Run a page's `sh` blocks in the directory, and then its Python as one program."""
    script = "".join(extract_code_blocks(page, "sh")).replace(
        "./run.sh", '"$root/run.sh" --work-dir .'
    )
    script = script.replace("./path.sh", '"$root/path.sh"')
    here = {"cwd": directory, "check": True, "env": {**os.environ, "root": str(ROOT)}}
    subprocess.run(["bash", "-euc", script], **here)
    program = [sys.executable, "-c", "".join(extract_code_blocks(page, "python"))]
    return subprocess.run(program, stdout=subprocess.PIPE, text=True, **here).stdout


@pytest.fixture(scope="module")
def clone(tmp_path_factory, segmenter_file):
    """Stands for a checkout in which the first page has been followed."""
    directory = tmp_path_factory.mktemp("clone")
    (directory / "data").mkdir()
    for name in ("data/demo", "local"):
        (directory / name).symlink_to(ROOT / name)
    assert run_page(ROOT / "docs/getting-started.md", directory)
    return directory


def test_getting_started(clone):
    page = ROOT / "docs/getting-started.md"
    for name in re.findall(r"`((?:exp|out)/\S+)`", page.read_text("utf-8")):
        assert (clone / name).stat().st_size
    assert "] Ann: The long get them" in (clone / "out/test01_near.txt").read_text("utf-8")


def test_each_stage_of_the_demo_alone_reproduces_its_results(clone: Path) -> None:
    def read_results() -> list[str]:
        names = ("RESULTS.md", "demo_test/rttm", "demo_test/der.tsv")
        return [(clone / "exp" / name).read_text("utf-8") for name in names]

    assert extract_code_blocks(ROOT / "README.md", "sh")[0].startswith("./run.sh --stage 0 ")
    expected = read_results()
    for table in ("demo_train/counter/confusion.tsv", "demo_train/adaptation.tsv"):
        assert f"[TSV]({table})" in expected[0]
    for stage in range(8):
        assert not count_computed_tasks(
            run_recipe(clone, "--stage", stage, "--stop-stage", stage)
        ), stage
        assert read_results() == expected, stage


def test_oracle_counts_halve_missed_speech_and_false_alarm(clone):
    run_page(ROOT / "docs/recipe.md", clone)
    default, oracle = (
        pd.read_csv(clone / f"exp/{name}/der.tsv", sep="\t").iloc[-1]
        for name in ("demo_test", "oracle")
    )
    assert (
        oracle.missed + oracle.false_alarm
        < (default.stage4_missed + default.stage4_false_alarm) / 2
    )


def test_each_custom_component_changes_turns(clone):
    printed = run_page(ROOT / "docs/python.md", clone).splitlines()
    turns = dict(line.split(" gives ") for line in printed if " gives " in line)
    assert list(turns) == ["shipped", "segmenter", "embedding", "clustering"]
    assert len(set(turns.values())) == 4
