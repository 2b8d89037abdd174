import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import dialogue
import floorholder
from floorholder import shipped
from floorholder.common.arrays import STRIDE
from floorholder.common.errors import InputError
from floorholder.models.versions import compute_file_version
from floorholder.naming.voiceprints import Voiceprint, read_voiceprints, write_voiceprint
from stand_in_model import build_stand_in_model

ANN = Voiceprint("Ann", "abc", "clip.wav", 3.5, [0.6, 0.8])


def test_odd_names_stay_in_the_directory_and_apart(tmp_path):
    names = ["Ann", "ann", "../Ann", "..", "=1+1", '<b>"x"', "李" * 300, "a/b", "a b", "007"]
    directory = tmp_path / "voices"
    for name in names * 2:
        write_voiceprint(directory, replace(ANN, name=name))
    assert {path.parent for path in tmp_path.rglob("*.json")} == {directory}
    assert len({path.name.casefold() for path in directory.iterdir()}) == len(names)
    assert sorted(clip.name for clip in read_voiceprints(directory, "abc")) == sorted(names)


def test_a_file_saved_on_windows_is_read(tmp_path):
    path = write_voiceprint(tmp_path, ANN)
    path.write_text(path.read_text(), encoding="utf-8-sig", newline="\r\n")
    (tmp_path / f"._{path.name}").write_bytes(b"\0\5")
    assert read_voiceprints(tmp_path, "abc") == [ANN]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"model": "other"}, "voice model other, but this run uses abc"),
        ({"version": 2}, "format version 2"),
        ({"format": None}, "not an enrolled voice"),
        ({"name": 7}, "'name'"),
        ({"name": "a\0"}, "'name'"),
        ({"seconds": 0}, "'seconds'"),
        ({"vector": [float("nan"), 1]}, "'vector'"),
        ({"vector": [[1], [2]]}, "'vector'"),
        ({"auxiliary": [1]}, "'auxiliary'"),
        ({"auxiliary": {"model": "b", "vector": []}}, "'vector'"),
    ],
)
def test_an_error_names_its_file(tmp_path, change, cause):
    path = write_voiceprint(tmp_path, ANN)
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(InputError, match=f"{path.name}: .*{cause}"):
        read_voiceprints(tmp_path, "abc")


@pytest.mark.parametrize("pretrained", [False, True])
@pytest.mark.parametrize("fixtures", ["released", "released_c0c706584342"])
def test_voices_of_earlier_releases_still_name_their_people(
    fixtures, pretrained, tmp_path, segmenter_file, monkeypatch
):
    if pretrained:
        (tmp_path / "model.onnx").write_bytes(build_stand_in_model())
        monkeypatch.setenv("FLOORHOLDER_VOICE_MODEL", str(tmp_path / "model.onnx"))
    directory = shutil.copytree(Path(__file__).parent / fixtures, tmp_path / "voices")
    before = {path: path.read_bytes() for path in directory.iterdir()}
    talk = dialogue.save_audio(
        tmp_path / "talk.wav",
        dialogue.ANN,
        dialogue.CY,
        dialogue.BOB,
        dialogue.ANN,
        dialogue.CY,
        dialogue.BOB,
        seconds=4,
    )
    result = floorholder.diarize(talk, voices=directory)
    assert dialogue.find_dominant_speakers(result.turns, 3, seconds=4) == ["Ann", "speaker2", "Bob"]
    floorholder.enroll(
        "Cy",
        dialogue.save_audio(
            tmp_path / "cy.wav", dialogue.CY, dialogue.CY, dialogue.CY, part="train"
        ),
        directory,
    )
    result = floorholder.diarize(talk, voices=directory)
    assert dialogue.find_dominant_speakers(result.turns, 3, seconds=4) == ["Ann", "Cy", "Bob"]
    assert all(path.read_bytes() == content for path, content in before.items())
    with pytest.raises(InputError, match="give the same --voice-model"):
        read_voiceprints(directory, "another")


def test_each_earlier_network_has_its_own_map_of_any_shape(tmp_path, monkeypatch):
    monkeypatch.setattr(shipped, "RELEASED_VOICES", ("first", "second"))
    monkeypatch.setattr(shipped, "get_voice_map_path", lambda digest: tmp_path / f"{digest}.npz")
    for index, model in enumerate(shipped.RELEASED_VOICES):
        np.savez(tmp_path / model, matrix=np.eye(2, 3, index), gain=1.0 + index)
        write_voiceprint(tmp_path, replace(ANN, name=model, model=model))
    first, second = read_voiceprints(tmp_path, compute_file_version(shipped.VOICE))
    assert [*first.vector, first.gain] == pytest.approx([0.6, 0.8, 0, 1], abs=1e-5)
    assert [*second.vector, second.gain] == pytest.approx([0, 0.6, 0.8, 2], abs=1e-5)


def test_voiceprints_are_readable_by_their_owner_alone(tmp_path):
    assert write_voiceprint(tmp_path, ANN).stat().st_mode & 0o777 == 0o600


def make_extractor(first_bin):
    """All have one name."""
    return lambda excerpt: np.log(excerpt.power[::STRIDE, first_bin : first_bin + 16] + 1e-9)


def test_two_lambdas_are_two_voice_models(tmp_path, segmenter_file):
    samples = dialogue.make_dialogue(dialogue.ANN, seconds=5)[0]
    floorholder.enroll("Ann", samples, tmp_path, sample_rate=16000, embedding=make_extractor(4))
    options = {"voices": tmp_path, "num_speakers": 1}
    result = floorholder.diarize(samples, 16000, embedding=make_extractor(4), **options)
    assert result.speaker_names == ["Ann"]
    with pytest.raises(InputError, match="enrolled with the voice model"):
        floorholder.diarize(samples, 16000, embedding=make_extractor(100), **options)


def test_voices_that_version_0_2_enrolled_with_a_lambda_still_open(segmenter_file):
    samples = dialogue.make_dialogue(dialogue.ANN, seconds=5)[0]
    voices = Path(__file__).parent / "released_custom"
    result = floorholder.diarize(
        samples, 16000, embedding=make_extractor(4), voices=voices, num_speakers=1
    )
    assert result.speaker_names == ["Ann"]
