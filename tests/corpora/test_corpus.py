import numpy as np
import pytest

from floorholder.audio.reading import read_mono
from floorholder.turns import Turn
from libs.corpora.corpus import (
    AUDIO_FORMATS,
    Corpus,
    is_corpus,
    read_corpus,
    write_audio,
    write_labels,
)

TONE = 0.5 * np.sin(np.arange(16000, dtype=np.float32) / 10)[None]


@pytest.mark.parametrize("audio_format", AUDIO_FORMATS)
def test_corpus_round_trips(tmp_path, audio_format):
    assert not is_corpus(tmp_path)
    corpus = Corpus(
        audio={"007": write_audio(tmp_path, "007", TONE, audio_format)},
        reference={"007": [Turn(0.1, 0.6, "Zoë"), Turn(0.5, 1.0, "NA")]},
        uem={"007": [(0, 1)]},
        roles={"007": {"Zoë": "PM"}},
        sources={"007": "ES2004a"},
    )
    write_labels(tmp_path, corpus)
    assert is_corpus(tmp_path)
    assert read_corpus(tmp_path) == corpus
    assert np.corrcoef(read_mono(corpus.audio["007"]), TONE[0])[0, 1] > 0.95


def test_write_labels_deletes_stale_files(tmp_path):
    audio = {"a": write_audio(tmp_path, "a", TONE, "wav")}
    write_labels(tmp_path, Corpus(audio, roles={"a": {"x": "PM"}}))
    write_labels(tmp_path, Corpus(audio))
    assert read_corpus(tmp_path) == Corpus(audio)


def test_read_corpus_reads_sources(shared):
    corpus = read_corpus(shared / "data" / "meetings")
    assert corpus.sources.keys() == corpus.audio.keys()
    assert corpus.sources["dev00_4spk_near"] == "TS3004c"
