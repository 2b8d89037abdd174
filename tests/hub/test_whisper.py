"""Whisper's conversion cache, and the checks on models that are already converted."""

import json
import shutil

import numpy as np
import pytest

from floorholder.cli import main
from floorholder.common.errors import InputError
from floorholder.hub import whisper_conversion
from floorholder.hub.whisper import compute_model_version, find_whisper, get_ctranslate2_directory
from floorholder.hub.whisper_validation import validate_model
from floorholder.transcripts.whisper import Whisper


@pytest.fixture(scope="module")
def converted_tiny():
    try:
        return get_ctranslate2_directory(find_whisper("tiny"))
    except InputError as error:
        pytest.skip(str(error))


@pytest.fixture
def model_copy(tmp_path, converted_tiny):
    return shutil.copytree(converted_tiny, tmp_path / "model")


@pytest.fixture
def conversions(tmp_path, monkeypatch, converted_tiny):
    """An empty cache, in which converting is copying. The list gets each target directory."""
    targets = []

    def copy_model(source, weights, target):
        targets.append(target)
        ignore = shutil.ignore_patterns("checksums.json")
        shutil.copytree(converted_tiny, target, ignore=ignore, dirs_exist_ok=True)

    monkeypatch.setattr(whisper_conversion, "convert_whisper", copy_model)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return targets


def test_a_converted_model_runs_without_its_optional_files(model_copy):
    assert not validate_model(model_copy).replacements
    (model_copy / "tokenizer.json").unlink()
    (model_copy / "preprocessor_config.json").write_text('{"feature_size": 128}')
    config = json.loads((model_copy / "config.json").read_bytes())
    (model_copy / "config.json").write_text(json.dumps(config | {"alignment_heads": [[25, 6]]}))
    recognizer = Whisper(str(model_copy))
    samples = np.random.default_rng(0).normal(0, 0.1, 8000).astype(np.float32)
    assert len(recognizer.compute_language_probabilities(samples, pad=False)) == 99
    model = recognizer.load_weights()
    encoded = model.encode(model.feature_extractor(samples))
    (alignment,) = model.model.align(encoded, [50258, 50259, 50359], [[2425]], 50)
    assert alignment.alignments


@pytest.mark.parametrize("name", ["model.bin", "config.json", "vocabulary.json"])
def test_a_truncated_file_is_rejected_before_any_work(model_copy, name):
    content = (model_copy / name).read_bytes()
    (model_copy / name).write_bytes(content[: len(content) // 2])
    with pytest.raises(InputError, match="is not a Whisper, or is damaged"):
        Whisper(str(model_copy))


def test_a_damaged_conversion_is_made_again(conversions):
    directory = get_ctranslate2_directory(source := find_whisper("tiny"))
    assert get_ctranslate2_directory(source) == directory and len(conversions) == 1
    with (directory / "model.bin").open("r+b") as file:
        file.seek(10**7)
        file.write(bytes(100))
    get_ctranslate2_directory(source)
    (directory / "tokenizer.json").unlink()
    assert not validate_model(get_ctranslate2_directory(source)).replacements
    assert len(conversions) == 3


def test_an_unwritable_cache_stops_download_but_not_a_run(conversions, tmp_path, caplog):
    (tmp_path / "cache").touch()  # permissions would not bind root
    assert "en" in Whisper("tiny").languages and "en" in Whisper("tiny").languages
    assert len(conversions) == 1 and "each run converts it again" in caplog.text
    with pytest.raises(InputError, match="set XDG_CACHE_HOME"):
        Whisper("tiny", require_cache=True)


def test_download_prepares_whisper(conversions, segmenter_file, tmp_path):
    assert main(["download", "--voice-model", "small", "--transcribe", "tiny"]) == 0
    assert list((tmp_path / "cache/floorholder").glob("whisper-*/model.bin"))
    assert Whisper("tiny").languages and len(conversions) == 1


def test_the_version_is_the_same_in_a_shared_xet_store(tmp_path):
    snapshot, blob = tmp_path / "repo/snapshots/main", tmp_path / "repo/blobs/etag"
    shared_blob = tmp_path / "blobs/ab/abcdef"
    for directory in (snapshot, blob.parent, shared_blob.parent):
        directory.mkdir(parents=True)
    (snapshot / "config.json").touch()
    (snapshot / "model.safetensors").symlink_to("../../blobs/etag")
    blob.write_bytes(b"weights")
    expected = compute_model_version(snapshot, follow_links=True)
    blob.rename(shared_blob)
    blob.symlink_to(shared_blob)
    assert compute_model_version(snapshot) == expected
