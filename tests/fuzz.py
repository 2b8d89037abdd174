"""Fuzz the parsers: each must give a result or an InputError, whatever the bytes.

usage: python tests/fuzz.py DIRECTORY [libFuzzer's options]

Needs the `fuzz` extra. A crash is saved in DIRECTORY; add it to formats/test_fuzzed.py.
"""

import contextlib
import logging
import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["floorholder.formats", "floorholder.config.parsing"]):
    from floorholder.common.errors import InputError
    from parsers import PARSERS


def main():
    _, corpus, *options = sys.argv
    Path(corpus).mkdir(parents=True, exist_ok=True)
    for index, (_, content) in enumerate(PARSERS.values()):
        Path(corpus, f"seed{index}").write_bytes(bytes([index]) + content)
    logging.disable()
    with tempfile.TemporaryDirectory() as temporary_directory:

        def parse_input(data):
            name = list(PARSERS)[sum(data[:1]) % len(PARSERS)]
            path = Path(temporary_directory, name, name)
            path.parent.mkdir(exist_ok=True)
            path.write_bytes(data[1:])
            with contextlib.suppress(InputError):
                PARSERS[name][0](path)

        atheris.Setup([sys.argv[0], corpus, f"-artifact_prefix={corpus}/", *options], parse_input)
        atheris.Fuzz()


if __name__ == "__main__":
    main()
