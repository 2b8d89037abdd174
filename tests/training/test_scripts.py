"""The commands of docs/topics/training.md, on three synthetic voices."""

import importlib
import sys
from functools import partial

import numpy as np
import pytest
import soundfile

import floorholder
from dialogue import ANN, BOB, CY, make_dialogue, read_solo_speech, save_rttm
from floorholder.common.errors import InputError
from libs.simulation.acoustic_environment import AcousticEnvironment
from libs.training.network import FLOAT_VOICE
from recipe_support import ROOT


@pytest.fixture
def run_script(tmp_path, monkeypatch):
    """Call a script's main() in this process, with fewer rooms and calibration examples."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(ROOT / "local")
    monkeypatch.setattr("train_voice_network.CALIBRATION_EXAMPLES", 32)
    read_environment = partial(AcousticEnvironment.read, simulated_rooms=8)
    monkeypatch.setattr(AcousticEnvironment, "read", read_environment)

    def run_script(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        importlib.import_module(name).main()

    return run_script


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_trained_network_and_fitted_back_end_diarize(run_script, tmp_path, caplog, segmenter_file):
    for directory in ("voices", "noises", "real/audio"):
        (tmp_path / directory).mkdir(parents=True)
    for index in range(12):
        speech = read_solo_speech((ANN, BOB, CY)[index // 4], "test")[: 12 * 16000]
        soundfile.write(tmp_path / f"voices/person{index}.wav", speech, 16000)
    noise = np.random.default_rng(0).normal(0, 0.1, 32000)
    soundfile.write(tmp_path / "noises/hiss.wav", noise, 16000)
    samples, turns = make_dialogue(ANN, BOB, ANN, BOB)
    soundfile.write(tmp_path / "real/audio/talk.wav", samples, 16000)
    save_rttm(tmp_path / "real/ref.rttm", "talk", *turns)

    caplog.set_level("INFO")
    options = "--start", FLOAT_VOICE, "--steps", 2, "--batch", 2
    run_script("train_voice_network", "voices", "noises", "own.onnx", *options)
    assert "equal error rate" in caplog.text
    run_script("simulate_conversations", "voices", "noises", "talk", "--conversations", 20)
    run_script("fit_back_end", "talk", "fitted", "--voice-model", "own.onnx", "--calibrate", "real")
    with pytest.raises(InputError, match="too few to fit on"):
        run_script("fit_back_end", "real", "unfit")

    models = {"voice_model": tmp_path / "own.onnx", "models": tmp_path / "fitted"}
    result, default = (
        floorholder.diarize(samples, 16000, **models),
        floorholder.diarize(samples, 16000),
    )
    assert len(result.speakers) == 2
    assert all(result.models[name] != default.models[name] for name in ("voice", "back_end"))
