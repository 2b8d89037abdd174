#!/usr/bin/env python3
"""Validate a data directory by Kaldi's rules, and print the first error. Source path.sh first."""

import sys
from pathlib import Path

from floorholder.common.console import Parser, run_program
from libs.kaldi.data_directory import validate_data_dir


def main() -> None:
    parser = Parser(description=__doc__)
    parser.add_argument("directory", type=Path)
    directory = parser.parse_args().directory
    validate_data_dir(directory)
    print(f"{directory} is valid")


if __name__ == "__main__":
    sys.exit(run_program(main))
