#!/usr/bin/env python3
"""Train a role model from reference turns and a roles table.

Reads an RTTM file and a table of recording, speaker and role.
Writes a directory for `--roles`: roles.json, and 1gram.arpa to 3gram.arpa.
"""

import argparse
import sys
from dataclasses import replace
from pathlib import Path

from floorholder.common.console import Parser, run_program
from floorholder.common.errors import InputError
from floorholder.formats.rttm import read_rttm
from floorholder.formats.tables import read_roles
from floorholder.roles.model_file import write_role_model
from floorholder.roles.ngram import MAX_ORDER
from libs.training.roles import train_roles


def parse_arguments() -> argparse.Namespace:
    parser = Parser(description=__doc__)
    parser.add_argument("rttm", type=Path)
    parser.add_argument("roles", type=Path, help="table of recording, speaker and role")
    parser.add_argument("directory", type=Path)
    parser.add_argument("--order", type=int, choices=range(1, MAX_ORDER + 1), default=MAX_ORDER)
    kind = parser.add_mutually_exclusive_group()
    kind.add_argument(
        "--chair", type=str.upper, help="role that two people never share (default: most turns)"
    )
    kind.add_argument(
        "--whole-calls",
        action="store_true",
        help="each recording starts when its call does, so the order of speakers is evidence",
    )
    parser.add_argument(
        "--exclude", nargs="+", default=[], metavar="PREFIX", help="leave out ids that begin so"
    )
    return parser.parse_args()


def main() -> None:
    arguments = parse_arguments()
    reference = {
        name: turns
        for name, turns in read_rttm(arguments.rttm).items()
        if not name.startswith(tuple(arguments.exclude))
    }
    table = read_roles(arguments.roles)
    model = train_roles(reference, table, arguments.order, whole_calls=arguments.whole_calls)
    if arguments.chair:
        single = [
            role for role, is_single in zip(model.roles, model.single, strict=True) if is_single
        ]
        if arguments.chair not in single:
            raise InputError(f"--chair must be a role with one holder per recording: {single}")
        model = replace(model, chair=model.roles.index(arguments.chair))
    write_role_model(arguments.directory, model)
    for role, proportion in zip(model.roles, model.ngram[0], strict=True):
        print(f"{role}\t{proportion:.1%} of turns")


if __name__ == "__main__":
    sys.exit(run_program(main))
