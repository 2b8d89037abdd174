"""Whatever is written in a format is read back, for names and numbers that Hypothesis draws."""

from dataclasses import astuple

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from floorholder.audio.discovery import make_recording_id
from floorholder.config.parsing import format_conf, make_settings
from floorholder.counting.crf import Crf
from floorholder.counting.model_file import format_counter, read_counter
from floorholder.formats import eaf, subtitles, tables, textgrid
from floorholder.formats.arpa import format_arpa, read_arpa
from floorholder.formats.rttm import format_rttm, read_rttm
from floorholder.formats.spreadsheet import format_csv, read_csv
from floorholder.formats.text import sanitize_field, write_text
from floorholder.formats.uem import format_uem, read_uem
from floorholder.naming.voiceprints import Voiceprint, read_voiceprints, write_voiceprint
from floorholder.turns import Turn
from libs.kaldi import archives, data_directory

seeded = settings(
    max_examples=60,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)

letters = st.characters(categories="LMNPS") | st.sampled_from("\"'<>&=#;,.-\\0")
words = st.text(letters, min_size=1, max_size=8).map(sanitize_field)
phrases = st.lists(words, min_size=1, max_size=3).map(" ".join)
ids = words.map(lambda word: make_recording_id(f"{word.replace('/', '')}x.wav"))
milliseconds = st.integers(0, 24 * 3600 * 1000)


@st.composite
def draw_spans(draw):
    """In order, and apart."""
    edges = sorted(draw(st.sets(milliseconds, min_size=2, max_size=8)))
    return [(start / 1000, end / 1000) for start, end in zip(edges[::2], edges[1::2], strict=False)]


@st.composite
def draw_intervals(draw):
    return [(*span, draw(phrases)) for span in draw(draw_spans())]


@pytest.fixture
def save_text(tmp_path):
    def write_file(text, name="file"):
        write_text(tmp_path / name, text)
        return tmp_path / name

    return write_file


@seeded
@given(ids, draw_spans(), words)
def test_rttm_and_uem(save_text, recording, regions, speaker):
    turns = [Turn(*span, speaker) for span in regions]
    assert read_rttm(save_text(format_rttm(recording, turns))) == {recording: turns}
    assert read_uem(save_text(format_uem(recording, regions))) == {recording: regions}


@seeded
@given(st.dictionaries(ids, st.dictionaries(words, st.sampled_from(["PM", "É"]), min_size=1)))
def test_roles(save_text, roles):
    assert tables.read_roles(save_text(tables.format_roles(roles))) == roles


@seeded
@given(st.dictionaries(ids.filter(lambda name: '"' not in name), st.integers(1, 64), min_size=1))
def test_speaker_counts(save_text, counts):
    assert tables.read_speaker_counts(save_text(data_directory.format_table(counts))) == counts


@seeded
@given(st.dictionaries(ids, phrases, min_size=1, max_size=3), draw_spans())
def test_data_directory(save_text, audio, regions):
    segments = {
        f"{name}-{n}": data_directory.Segment(name, *span)
        for name in audio
        for n, span in enumerate(regions)
    }
    for name, text in data_directory.format_data_dir(
        audio, segments, {u: u for u in segments}
    ).items():
        directory = save_text(text, name).parent
    data_directory.validate_data_dir(directory)
    assert {
        k: entry.value for k, entry in data_directory.read_table(directory / "wav.scp").items()
    } == audio
    assert data_directory.read_segments(directory / "segments", audio) == segments


@seeded
@given(st.dictionaries(words, arrays(np.float32, array_shapes(min_dims=2, max_dims=2, min_side=0))))
def test_archive(tmp_path, matrices):
    write, offsets = archives.build_archive(matrices)
    with (path := tmp_path / "a.ark").open("wb") as file:
        write(file)
    restored = {
        key: archives.read_matrix(archives.ArchiveLocation(path, at)) for key, at in offsets.items()
    }
    np.testing.assert_equal(restored, matrices)


@seeded
@given(st.lists(words, min_size=2, max_size=3, unique=True), st.integers(1, 3), st.integers(0))
def test_arpa(save_text, vocabulary, order, seed):
    rng, size = np.random.default_rng(seed), len(vocabulary)
    written = [rng.dirichlet(np.ones(size), (size,) * n) for n in range(order)]
    restored = read_arpa(save_text(format_arpa(written, vocabulary)), vocabulary, 3)
    for actual, expected in zip(restored, written, strict=True):
        np.testing.assert_allclose(actual, expected, rtol=1e-5)


@seeded
@given(st.data())
def test_counter(save_text, data):
    shapes = (3, 3, (3, 5), 5, (5, 5))
    model = Crf(*(data.draw(arrays(float, s, elements=st.floats(1e-30, 1e30))) for s in shapes))
    np.testing.assert_equal(astuple(read_counter(save_text(format_counter(model)))), astuple(model))


@seeded
@given(phrases, phrases, st.lists(st.floats(0.001, 1), min_size=1))
def test_voiceprint(tmp_path_factory, name, source, vector):
    directory, voice = tmp_path_factory.mktemp("voices"), Voiceprint(name, "m", source, 2.5, vector)
    write_voiceprint(directory, voice)
    assert read_voiceprints(directory, "m") == [voice]


@seeded
@given(st.dictionaries(phrases, draw_intervals(), min_size=1, max_size=3))
def test_textgrid_and_eaf(save_text, tiers):
    assert dict(textgrid.read_textgrid(save_text(textgrid.format_textgrid(tiers, 1)))) == tiers
    assert dict(eaf.read_eaf(save_text(eaf.format_eaf(tiers, None)))) == tiers


@seeded
@given(draw_intervals(), phrases)
def test_subtitles(save_text, rows, speaker):
    def strip_spacing(
        text,
    ):  # less the joiners that keep text from being obeyed, and Chinese spacing
        return text.replace("\u2060", "").replace(" ", "")

    cues = [subtitles.Cue(*interval, speaker) for interval in rows]
    restored = subtitles.read_subtitles(save_text(subtitles.format_vtt(cues), "a.vtt"))
    assert [strip_spacing(cue.text) for cue in restored] == [
        strip_spacing(cue.text) for cue in cues
    ]
    for actual in (
        restored,
        subtitles.read_subtitles(save_text(subtitles.format_srt(cues), "a.srt")),
    ):
        np.testing.assert_allclose(
            [c[:2] for c in actual], [c[:2] for c in cues], atol=1e-6, rtol=0
        )


@seeded
@given(st.lists(st.tuples(phrases, st.floats(-1e6, 1e6)), max_size=4))
def test_csv(save_text, pairs):
    text = format_csv("ab", [{"a": name, "b": number} for name, number in pairs])
    rows = read_csv(save_text(text))
    assert format_csv("ab", rows) == text
    assert [(row["a"], float(row["b"])) for row in rows] == pairs


@seeded
@given(phrases, st.floats(0, 1000), st.integers(1, 64), st.booleans())
def test_conf(save_text, voices, pause, count, link):
    written = make_settings(voices=voices, min_pause=pause, max_speakers=count, link=link)
    assert make_settings(save_text(format_conf(written))) == written
