#!/usr/bin/env python3
"""Prepare Earnings-21 or Harper Valley.

Reads a clone, or downloads what the splits need to OUTPUT_DIRECTORY/download, resuming if stopped.
Writes the corpus directories OUTPUT_DIRECTORY/<split>. See docs/topics/corpora.md.
"""

import sys
from pathlib import Path

from floorholder.common.console import Parser, run_program
from libs.corpora.calls import SPLITS, prepare_split
from libs.corpora.earnings21 import EARNINGS21
from libs.corpora.harper_valley import HARPER_VALLEY
from libs.corpora.repository import open_clone, open_upstream

CORPORA = {"earnings21": EARNINGS21, "harper-valley": HARPER_VALLEY}


def main() -> None:
    parser = Parser(description=__doc__)
    add = parser.add_argument
    add("corpus", choices=CORPORA)
    add("output_directory", metavar="OUTPUT_DIRECTORY", type=Path)
    add("--data", type=Path, metavar="CLONE", help="a work tree or a Git directory")
    add("--splits", nargs="+", choices=SPLITS, default=["dev", "test"], help="default: dev test")
    add("--exclude", nargs="+", default=[], metavar="ID", help="recordings to skip")
    arguments = parser.parse_args()

    call_corpus, output_directory = CORPORA[arguments.corpus], arguments.output_directory
    if arguments.data:
        repository = open_clone(arguments.data.expanduser(), call_corpus.upstream)
    else:
        repository = open_upstream(output_directory / "download", call_corpus.upstream)
    for split in arguments.splits:
        directory = output_directory / split
        corpus = prepare_split(call_corpus, repository, split, directory, arguments.exclude)
        print(f"{directory}: {len(corpus.audio)} calls, {len(corpus.roles)} with roles")


if __name__ == "__main__":
    sys.exit(run_program(main))
