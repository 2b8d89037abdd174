from types import SimpleNamespace

import numpy as np
import pytest

from floorholder.transcripts.vocabulary import find_similar_terms, read_vocabulary
from floorholder.transcripts.whisper import Whisper


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("\ufeff# people\r\n Ann  Lee \r\n\r\nEBITDA\r\nAnn Lee", ("Ann Lee", "EBITDA")),
        ("AARON WATTS\nIBM", ("Aaron Watts", "IBM")),
        ("EBITDA\nNASDAQ", ("EBITDA", "NASDAQ")),
        ("", ()),
    ],
)
def test_read_vocabulary(tmp_path, content, expected):
    (tmp_path / "terms.txt").write_bytes(content.encode())
    assert read_vocabulary(tmp_path / "terms.txt") == expected


def test_only_misspelled_terms_are_selected():
    terms = ["Identiv", "Aaron Watts", "Goldman Sachs", "Kubernetes", "IBM", "Willow"]
    text = "Aron Wats of Goldman Sachs asked Identive about IBN and the pillow."
    assert find_similar_terms(text, terms) == ("Identiv", "Aaron Watts")


@pytest.mark.parametrize(
    ("other_count", "expected"), [(1, ["Identiv, term0."]), (500, ["", "Identiv."])]
)
def test_a_long_vocabulary_is_filtered_by_a_first_pass(monkeypatch, other_count, expected):
    prompts = []

    def transcribe_window(samples, language, hotwords, **options):
        prompts.append(hotwords)
        words = [SimpleNamespace(word=" Identive", start=0, end=1)]
        return [SimpleNamespace(compression_ratio=1, end=1, words=words)], None

    tokenizer = SimpleNamespace(encode=lambda text, add_special_tokens: text.split())
    model = SimpleNamespace(transcribe=transcribe_window, hf_tokenizer=tokenizer)
    monkeypatch.setattr(Whisper, "load_weights", lambda self: model)
    recognizer = Whisper("tiny", terms=["Identiv", *(f"term{n}" for n in range(other_count))])
    recognizer.transcribe_phrases(np.ones(16000, np.float32), "en")
    assert prompts == expected
