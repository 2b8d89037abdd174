"""Helpers for tests that run the recipe's programs."""

import os
import re
import subprocess
import time
from pathlib import Path

import pytest

from floorholder.audio.reading import read_mono
from floorholder.common.arrays import SAMPLE_RATE
from libs.corpora.corpus import Corpus, read_corpus, write_audio, write_labels

ROOT = Path(__file__).resolve().parents[1]
PAPER = ("--system", "paper")
"""The system that needs no download, without the papers' tables."""


def make_corpus(directory, names=("007", "NA"), seconds=12, part="test", roles=True):
    """A corpus directory of the first seconds of some of the demo's meetings."""
    demo, corpus = read_corpus(ROOT / "data" / "demo" / part), Corpus()
    for name, (source, path) in zip(names, demo.audio.items(), strict=False):
        write_audio(directory, name, read_mono(path)[None, : seconds * SAMPLE_RATE], "wav")
        turns = [turn for turn in demo.reference[source] if turn.start < seconds]
        corpus.reference[name] = [turn._replace(end=min(turn.end, seconds)) for turn in turns]
        corpus.uem[name] = [(0, seconds)]
        if roles:
            corpus.roles[name] = demo.roles[source]
    write_labels(directory, corpus)
    return directory


def build_command(work, *arguments):
    return [
        str(argument) for argument in (ROOT / "run.sh", "--work-dir", work, "--nj", 1, *arguments)
    ]


def run_recipe(work, *arguments, status=0, env=None, **popen_options):
    """Run run.sh from the directory above `work`, and give all that it printed."""
    process = subprocess.run(
        build_command(work, *arguments),
        cwd=work.parent,
        env={**os.environ, **(env or {})},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        **popen_options,
    )
    assert process.returncode == status, process.stdout
    assert "Traceback" not in process.stdout
    return process.stdout


def count_computed_tasks(output):
    """How many tasks of each step were computed, leaving out steps with none."""
    return {step: int(n) for step, n in re.findall(r"(\w+): ([1-9]\d*) to compute", output)}


def read_directory_contents(directory):
    """The bytes of every file but the logs."""
    files = {path.relative_to(directory): path for path in directory.rglob("*") if path.is_file()}
    return {name: path.read_bytes() for name, path in files.items() if "log" not in name.parts}


def get_slurm_environment():
    """What points Slurm's commands at the test cluster. Tests never use any other."""
    if not os.environ.get("TEST_SLURM_CONF"):
        pytest.skip("no test cluster: see .ci/slurm.sh")
    return {"SLURM_CONF": os.environ["TEST_SLURM_CONF"]}


def wait_until(condition, timeout=120, interval=0.05):
    deadline = time.monotonic() + timeout
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(interval)
