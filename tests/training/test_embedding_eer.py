import subprocess
import sys

import soundfile

from dialogue import ANN, BOB, make_dialogue, save_rttm
from floorholder import shipped
from recipe_support import ROOT


def test_the_error_rate_is_low_only_for_correct_references(tmp_path):
    samples, turns = make_dialogue(ANN, BOB, ANN, BOB, seconds=5)
    wrong_turns = [turn._replace(speaker=name) for turn, name in zip(turns, "aabb", strict=True)]
    for corpus, reference in (("right", turns), ("wrong", wrong_turns)):
        (tmp_path / corpus / "audio").mkdir(parents=True)
        soundfile.write(tmp_path / corpus / "audio/talk.wav", samples, 16000)
        save_rttm(tmp_path / corpus / "ref.rttm", "talk", *reference)
    script = ROOT / "local/measure/embedding_eer.py"
    command = [sys.executable, script, "right", "wrong", "--networks", shipped.VOICE]
    output = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    rates = dict(line.split("\t") for line in output.stdout.splitlines()[1:])
    assert float(rates["right"]) < 5 and float(rates["wrong"]) > 30
