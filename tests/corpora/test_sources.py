"""Preparation of data directories from the layouts of published corpora."""

import json

import numpy as np
import pytest
import soundfile

from floorholder.common.errors import InputError
from floorholder.formats.rttm import read_rttm
from floorholder.formats.uem import read_uem
from floorholder.storage.manifest import load_manifest
from libs.kaldi.data_directory import validate_data_dir
from libs.recipe.preparation import prepare_data, require_prepared


def format_rttm_line(name, speaker="x"):
    return f"SPEAKER {name} 1 0.500 1.000 <NA> <NA> {speaker} <NA> <NA>\n"


@pytest.fixture
def write_corpus(tmp_path):
    def write_files(files):
        for name, text in files.items():
            (path := tmp_path / "corpus" / name).parent.mkdir(parents=True, exist_ok=True)
            if text is None:
                soundfile.write(path, np.zeros(32000), 8000)
            else:
                path.write_text(text, "utf-8")
        return tmp_path / "corpus"

    return write_files


@pytest.fixture
def data_directory(tmp_path):
    return tmp_path / "data"


@pytest.mark.parametrize(
    ("audio", "rttms", "uems"),
    [("audio", "dev", "dev"), ("data/flac", "data/rttm", "data/uem"), (".", ".", ".")],
    ids=["VoxConverse", "DIHARD", "side by side"],
)
def test_per_recording_label_files_are_merged(write_corpus, data_directory, audio, rttms, uems):
    files = {f"{audio}/{name}.flac": None for name in ("a", "b c")}
    files |= {
        f"{rttms}/a.rttm": format_rttm_line("a"),
        f"{rttms}/b c.rttm": format_rttm_line("other_id", "y"),
    }
    files |= {f"{uems}/a.uem": "a 1 0 3\n", f"{uems}/all.uem": "a 1 0 3\n"}
    source = write_corpus(
        files
        | {
            "test/elsewhere.rttm": format_rttm_line("elsewhere"),
            "out/a.rttm": format_rttm_line("a", "z"),
        }
    )
    prepare_data(source, data_directory, False)
    assert (data_directory / "ref.rttm").read_text() == format_rttm_line("a") + format_rttm_line(
        "b_c", "y"
    )
    assert read_uem(data_directory / "ref.uem") == {"a": [(0, 3)]}
    require_prepared(source, data_directory, True)
    write_corpus({f"{rttms}/a.rttm": format_rttm_line("a", "changed")})
    with pytest.raises(InputError, match="has changed since it was prepared"):
        require_prepared(source, data_directory, True)


def test_generated_rttm_is_not_used_as_reference(write_corpus, data_directory):
    source = write_corpus({"a.wav": None, "corrections/a.rttm": format_rttm_line("a")})
    load_manifest(source).write_result("a.rttm", {"a.rttm": format_rttm_line("a")})
    prepare_data(source, data_directory, False)
    assert not (data_directory / "ref.rttm").exists()


def test_conflicting_references_are_rejected(write_corpus, data_directory):
    source = write_corpus(
        {
            "wav/a.wav": None,
            "rttm/a.rttm": format_rttm_line("a"),
            "ref/a.rttm": format_rttm_line("a", "y"),
        }
    )
    with pytest.raises(InputError, match=r"ref/a\.rttm and .*rttm/a\.rttm both label a"):
        prepare_data(source, data_directory, False)


def write_manifest(write_corpus, *lines):
    files = {
        "a.wav": None,
        "b.wav": None,
        "a.rttm": format_rttm_line("a"),
        "b.rttm": format_rttm_line("b"),
    }
    text = "".join(f"{line if isinstance(line, str) else json.dumps(line)}\r\n" for line in lines)
    return write_corpus(files | {"b.uem": "b 1 0 3\n", "set.json": "\ufeff" + text}) / "set.json"


def test_a_manifest_of_whole_recordings(write_corpus, data_directory):
    unset = {"offset": 0, "duration": None, "label": "infer", "text": "-", "uem_filepath": None}
    first = {**unset, "audio_filepath": "a.wav", "rttm_filepath": "a.rttm", "num_speakers": 2}
    source = write_manifest(
        write_corpus, first, "", {"audio_filepath": "b.wav", "num_speakers": None}
    )
    prepare_data(source, data_directory, False)
    validate_data_dir(data_directory)
    assert (data_directory / "utt2spk").read_text() == "a a\nb b\n"
    assert (data_directory / "reco2num_spk").read_text() == "a 2\n"
    assert list(read_rttm(data_directory / "ref.rttm")) == ["a"]
    assert not (data_directory / "ref.uem").exists()
    write_manifest(write_corpus, first)
    with pytest.raises(InputError, match="have changed since it was prepared"):
        require_prepared(source, data_directory, False)


def test_only_manifest_segments_are_decoded_and_scored(write_corpus, data_directory):
    a, b = ({"audio_filepath": f"{n}.wav", "rttm_filepath": f"{n}.rttm"} for n in "ab")
    lines = a | {"offset": 2, "duration": 1}, a | {"duration": 1}
    prepare_data(
        write_manifest(write_corpus, *lines, b | {"offset": 1, "uem_filepath": "b.uem"}),
        data_directory,
        False,
    )
    validate_data_dir(data_directory)
    segments = [line.split()[1:] for line in (data_directory / "segments").read_text().splitlines()]
    assert segments == [["a", "0.000", "1.000"], ["a", "2.000", "3.000"], ["b", "1.000", "4.000"]]
    assert read_uem(data_directory / "ref.uem") == {"a": [(0, 1), (2, 3)], "b": [(1, 3)]}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("[", "set.json:1: a manifest has one JSON object on each line"),
        ({"segments": []}, "set.json:1: expected an object with an audio_filepath"),
        ({"audio_filepath": ["a.wav", "b.wav"]}, "set.json:1: audio_filepath must be one path"),
        ({"audio_filepath": "a.wav", "offset": -1}, "set.json:1: offset -1 is negative"),
        ({"audio_filepath": "a.wav", "rttm_filepath": "no.rttm"}, "no.rttm: No such file"),
        ("", "set.json: lists no recordings"),
    ],
)
def test_invalid_manifest_error_names_its_line(write_corpus, data_directory, line, message):
    with pytest.raises(InputError, match=message):
        prepare_data(write_manifest(write_corpus, line), data_directory, False)
