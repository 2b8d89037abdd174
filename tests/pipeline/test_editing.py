"""Corrections as a pure function of a finished result. tests/exports has those of the report."""

import random
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import pytest

from conversation import (
    DEMO_TRANSCRIPT,
    apply_options,
    make_demo_diarization,
    make_diarization,
    write_exports,
    write_words,
)
from dialogue import ANN, BOB, find_dominant_speakers, make_dialogue, save_audio, save_rttm
from floorholder import InputError, Turn, diarize, enroll
from floorholder.config.settings import Settings
from floorholder.constraints.loading import ConstraintFiles
from floorholder.constraints.recording_constraints import Constraints
from floorholder.datatypes.spans import merge_spans, subtract_spans
from floorholder.formats.corrections import corrections_from_turns
from floorholder.formats.eaf import format_eaf
from floorholder.formats.textgrid import format_textgrid
from floorholder.pipeline.editing import edit_diarization
from floorholder.turns import is_corrected, speakers_of
from report_page import list_rows

RELEASED = Path(__file__).parent / "released_corrections"
# Six turns of 3 s, as `make_dialogue` times them.
DIALOGUE = [(3.5 * n, 3.5 * n + 3, f"speaker{n % 2 + 1}", 0.9) for n in range(6)]
VOICES = ("voice speaker1 0.2 2.5", "voice speaker2 3.7 2.5")


@pytest.fixture
def correct(tmp_path):
    """Gives the turns after a file with checked `turns` and version 1's `comments`."""

    def apply_file(*turns, decoded=DIALOGUE, comments=(), **options):
        path = save_rttm(tmp_path / "fixes.rttm", "talk", *turns)
        lines = (f";; floorholder {line.replace(' ', ' talk ', 1)}\n" for line in comments)
        path.write_text(path.read_text("utf-8") + "".join(lines), "utf-8")
        return apply_options(make_diarization(decoded, 20.5), corrections=path, **options).turns

    return apply_file


@pytest.mark.parametrize("seed", range(25))
def test_random_checked_turns_hold_and_change_nothing_else(seed):
    generator, before = (
        random.Random(seed),
        apply_options(make_demo_diarization(), transcript=DEMO_TRANSCRIPT),
    )
    edges = sorted(generator.sample(range(1, 80_000), 12))
    names = [*before.speaker_names, "new_1"]
    checked = [
        Turn(start / 1000, min(end, start + 3000) / 1000, generator.choice(names), 1)
        for start, end in zip(edges[::2], edges[1::2], strict=True)
    ]
    after = edit_diarization(before, corrections_from_turns(checked, "test"), Constraints())
    assert list(filter(is_corrected, after.turns)) == checked
    nearby = [(turn.start - 0.25, turn.end + 0.25) for turn in checked]
    assert sorted(subtract_spans(after.turns, nearby)) == sorted(
        subtract_spans(before.turns, nearby)
    )
    old, new = ([(w, s.speaker) for s in d.segments for w in s.words] for d in (before, after))
    assert [word for word, _ in old] == [word for word, _ in new]
    for word, _ in set(new) - set(old):
        assert any(start - 1 < word.end and word.start < end + 1 for start, end in nearby)
    assert after.posteriors.shape == (9000, len(after.speakers))


def test_checked_turns_hold_to_the_millisecond(correct):
    checked = [(0.123, 1.457, "Ann"), (1.457, 2.001, "Bo"), (3.111, 3.114, "Cy"), (4.2, 5.3, "Ann")]
    turns = correct(*checked)
    assert [turn[:3] for turn in turns if is_corrected(turn)] == checked
    for start, end, name in checked:
        assert [t[:3] for t in turns if t.start < end and start < t.end] == [(start, end, name)]


def test_checked_turn_displaces_only_as_many_speakers_as_it_names(correct):
    decoded = [(0, 6, "speaker1", 0.9), (2, 3, "speaker2", 0.5)]
    assert correct((2, 3, "new_1"), decoded=decoded) == [decoded[0], (2, 3, "new_1", 1)]
    assert correct((0, 6, "speaker1"), decoded=decoded) == [(0, 6, "speaker1", 1), decoded[1]]
    checked = [(1, 2, name) for name in "abcdef"]
    assert [turn[:3] for turn in correct(*checked) if is_corrected(turn)] == checked


@pytest.mark.parametrize(
    ("turns", "comments", "expected"),
    [
        ([(7, 10, "Ann")], [], ["Ann", "speaker2"] * 3),
        ([(0, 3, "speaker2")], [], ["speaker2", "speaker2"] + ["speaker1", "speaker2"] * 2),
        ([(0, 3, "speaker7")], [], ["speaker7", "speaker2"] + ["speaker1", "speaker2"] * 2),
        (
            [],
            ["voice speaker1 3.7 2.5", "voice speaker9 0.2 2.5", "name speaker9 Zoë  Park"],
            ["Zoë Park", "speaker1"] * 3,
        ),
        ([], ["voice speaker2 0.2 2.5"], ["speaker2", "speaker3"] * 3),
        ([], ["name speaker1 Ann", "name speaker2 Ann"], ["Ann"] * 6),
    ],
)
def test_names_and_labels_select_their_speakers(correct, turns, comments, expected):
    assert find_dominant_speakers(correct(*turns, comments=comments), 6) == expected


def test_named_speakers_retain_their_samples_if_the_run_merges_them(correct):
    comments = [*VOICES, "name speaker1 Ann", "name speaker2 Bob"]
    turns = correct(comments=comments, decoded=[(*turn[:2], "speaker1") for turn in DIALOGUE])
    assert find_dominant_speakers(turns, 2) == ["Ann", "Bob"]


def test_removed_turn_has_only_kept_speech(correct):
    turns = correct(
        comments=["removed speaker1 7.503 1.5", "removed speaker2 1 1", "kept speaker1 1 1"]
    )
    assert turns[:4] == [*DIALOGUE[:2], (7, 7.503, "speaker1", 0.9), (9.003, 10, "speaker1", 0.9)]
    assert speakers_of(correct(comments=[*VOICES, "gone speaker1"])) == ["speaker2"]


def test_max_speakers_holds(correct):
    assert len(speakers_of(correct((1, 2, "new_1"), max_speakers=2))) == 2
    with pytest.raises(InputError, match="names 2 speakers in talk, but at most 1"):
        correct((1, 2, "a"), (4, 5, "b"), max_speakers=1)


def test_corrections_leave_no_hole_in_oracle_speech(correct, tmp_path):
    speech = save_rttm(tmp_path / "speech.rttm", "talk", (0.5, 2.5, "x"))
    checked = (0.603, 1.111, "a"), (1.111, 1.3, "b"), (4, 5, "c")
    turns = correct(*checked, decoded=[(0.5, 2.5, "speaker1", 0.9)], speech=speech)
    assert merge_spans(turn[:2] for turn in turns) == [(0.5, 2.5), (4, 5)]


def test_turn_past_the_end_is_an_error_and_a_small_overrun_is_clipped(correct):
    assert correct((20, 20.7, "a"))[-1][:3] == (20, 20.5, "a")
    with pytest.raises(InputError, match="from 30 to 31 s lies past the end of the recording"):
        correct((30, 31, "a"))


@pytest.mark.parametrize("system", ["neural", "paper"])
def test_checked_turn_holds_in_silence(system, segmenter_file):
    options = {"corrections": [(0.5, 1, "a")], "system": system, "link": system != "paper"}
    assert diarize(np.zeros(32000), 16000, **options).turns == [Turn(0.5, 1, "a", 1)]


def test_name_goes_to_the_speaker_whom_its_turn_sounds_like(segmenter_file):
    result = diarize(make_dialogue(*[ANN, BOB] * 3)[0], 16000)
    # Ann's last turn was given to Bob, who must not get her name.
    turns = [t._replace(speaker="speaker2") if t.start > 13.5 else t for t in result.turns]
    corrections = corrections_from_turns([Turn(14, 17, "Ann")], "test")
    corrected = edit_diarization(replace(result, turns=turns), corrections, Constraints())
    assert find_dominant_speakers(corrected.turns, 6) == ["Ann", "speaker2"] * 3
    np.testing.assert_allclose(np.linalg.norm(corrected.embeddings, axis=1), 1, atol=1e-4)


@pytest.mark.parametrize("name", ["Ann_Lee", "speaker1"])
def test_enrolled_speaker_is_selected_by_name_or_label(tmp_path, name, segmenter_file):
    enroll("Ann Lee", save_audio(tmp_path / "a.wav", ANN, seconds=10, part="train"), tmp_path / "v")
    samples = make_dialogue(ANN, BOB, ANN, BOB)[0]
    turns = diarize(samples, 16000, voices=tmp_path / "v", corrections=[(3.5, 6.5, name)]).turns
    assert find_dominant_speakers(turns, 4) == ["Ann Lee"] * 3 + ["speaker2"]


def make_released_input():
    """The result on whose reports the files in RELEASED were saved."""
    spans = [(1, 6, 1), (4, 5, 2), (7, 12, 2), (13, 15, 1), (16, 18, 3), (20, 28, 2)]
    return make_diarization([(start, end, f"speaker{n}", 0.9) for start, end, n in spans])


def test_corrections_of_version_0_2_give_what_their_page_showed(tmp_path):
    transcript = write_words(
        tmp_path / "words.json",
        *((1, 3.8, "Hello from Kowalski."), (4.1, 4.9, "Mm."), (7, 12, "Good morning to you all.")),
        *((13, 15, "Me again."), (16, 18, "Noise here."), (20, 28, "We start now. Then we stop.")),
    )
    options = {"transcript": transcript, "corrections": RELEASED / "ab0106d.rttm"}
    assert list_rows(apply_options(make_released_input(), **options)) == [
        (1, 6, "Zoë Park", "Hello from [NAME]."),
        (4, 5, "speaker2", "Mm."),
        (7, 12, "speaker2", "Good morning to you all."),
        (10, 11, "Zoë Park", "oh yes"),
        (13, 15, "Di", "Me again."),
        (20, 24, "speaker2", "We start now."),
        (24, 28, "Zoë Park", "Then we stop."),
    ]


def test_corrections_of_version_0_1_give_what_their_page_showed():
    turns = apply_options(make_released_input(), corrections=RELEASED / "3ac7205.rttm").turns
    names = ["Zoë_Lee", "speaker2", "speaker2", "speaker2", "speaker3", "speaker2"]
    assert [turn[:3] for turn in turns] == [
        (*turn[:2], name) for turn, name in zip(make_released_input().turns, names, strict=True)
    ]


@pytest.mark.parametrize(
    ("kind", "has_transcript"), list(product(["textgrid", "eaf"], [True, False]))
)
def test_words_that_were_corrected_in_an_exported_tier_hold(tmp_path, kind, has_transcript):
    options = {"transcript": DEMO_TRANSCRIPT} if has_transcript else {}
    [path] = write_exports(make_demo_diarization(), tmp_path, format=(kind,), **options)
    expected = list_rows(apply_options(make_demo_diarization(), **options))
    old = "agreed" if has_transcript else "speech"
    path.write_text(path.read_text("utf-8").replace(old, "never said", 1), "utf-8")
    index = next(n for n, row in enumerate(expected) if old in (row[3] or "speech"))
    expected[index] = (*expected[index][:3], (expected[index][3] or old).replace(old, "never said"))
    assert (
        list_rows(apply_options(make_demo_diarization(), corrections=path, **options)) == expected
    )


def test_codes_in_a_tier_are_not_words(tmp_path):
    (path := tmp_path / "a.TextGrid").write_text(format_textgrid({"speaker1": [(1, 3, "x")]}, 9))
    options = {
        "transcript": write_words(tmp_path / "a.json", (1, 3, "Hello.")),
        "corrections": path,
    }
    assert apply_options(make_released_input(), **options).segments[0].text == "Hello."


def test_each_format_in_a_directory_gives_the_same_turns(tmp_path, caplog):
    tiers = {"Zoë": [(1.234, 2.5, "speech")], "Bo": [(2.0, 3.0, "speech")]}
    (tmp_path / "a.TextGrid").write_text(format_textgrid(tiers, 9), encoding="utf-8")
    (tmp_path / "b.eaf").write_text(format_eaf(tiers, None), encoding="utf-8")
    turns = (1.234, 2, "Zoë"), (1.5, 2.5, "Zoë"), (2, 3, "Bo")
    save_rttm(tmp_path / "c.corrections.rttm", "c", *turns)
    save_rttm(tmp_path / "typo.rttm", "typo", (1, 2, "Cy"))
    files = ConstraintFiles(Settings(corrections=tmp_path))
    files.check_recordings("abcd")
    assert caplog.messages == [f"{tmp_path}: not used for any recording: typo.rttm"]
    expected = Turn(1.234, 2.5, "Zoë", 1), Turn(2, 3, "Bo", 1)
    actual = [files.get_corrections(make_diarization([], recording=name)).turns for name in "abcd"]
    assert actual == [expected] * 3 + [()]
    with pytest.raises(InputError, match="one file for 2 recordings"):
        ConstraintFiles(Settings(corrections=tmp_path / "b.eaf")).check_recordings("ab")
