import csv
import random
import re
import subprocess
from itertools import permutations

import pytest

from floorholder.formats.rttm import format_rttm, read_rttm
from floorholder.formats.uem import format_uem, read_uem
from floorholder.scoring.der import (
    ErrorSpan,
    error_stretches,
    map_speakers,
    score,
    score_recording,
    total,
)
from floorholder.turns import Turn

# md-eval leaves time around NON-LEX lines unscored; we read SPEAKER lines alone.
SCORED_DEPARTURES = {"sd_test1_c0": "9.60"}


def make_random_turns(rng, names, count, steps_per_second=1000):
    """Turns within 70 s. A speaker may overlap themselves, and some turns have no length."""
    turns = []
    for _ in range(count):
        start = rng.randrange(60 * steps_per_second)
        end = start + (rng.random() > 0.1) * rng.randrange(10 * steps_per_second)
        turns.append(Turn(start / steps_per_second, end / steps_per_second, rng.choice(names)))
    return turns


def get_seconds(errors):
    return [errors.scored, errors.missed, errors.false_alarm, errors.confusion]


def test_der_matches_stored_md_eval_results(shared):
    directory = shared / "scoring"
    rows = list(
        csv.DictReader((directory / "expected.tsv").read_text().splitlines(), delimiter="\t")
    )
    assert len(rows) >= 55
    for row in rows:
        reference, hypothesis = read_rttm(directory / row["ref"]), read_rttm(directory / row["hyp"])
        if row["uem"] == "-":
            uem = {name: [(t[0].start, max(x.end for x in t))] for name, t in reference.items()}
        else:
            uem = read_uem(directory / row["uem"])
        skip_overlap = row["overlap_scored"] == "no"
        actual = total(
            score(reference, hypothesis, uem, float(row["collar"]), skip_overlap).values()
        )
        if row["der"] == "NA":
            assert actual.der is None, row["case"]
            continue
        row["scored_s"] = SCORED_DEPARTURES.get(row["case"], row["scored_s"])
        columns = ["scored_s", "missed_s", "false_alarm_s", "confusion_s", "der"]
        assert [*get_seconds(actual), actual.der] == pytest.approx(
            [float(row[column]) for column in columns], abs=0.01
        ), row["case"]


def test_jer_matches_dscore_fixture(shared):
    reference, hypothesis = (read_rttm(shared / f"scoring/dscore/{n}.rttm") for n in ("ref", "sys"))
    assert total(score(reference, hypothesis).values()).jer == pytest.approx(33.217, abs=0.001)


@pytest.mark.parametrize("collar", [0, 0.25])
@pytest.mark.parametrize("skip_overlap", [False, True])
def test_random_cases_agree_with_md_eval(program, tmp_path, collar, skip_overlap):
    rng = random.Random(f"{collar}{skip_overlap}")
    names = [f"case{number:02}" for number in range(50)]
    # md-eval stops where nothing is scored, so each case ends with an isolated turn.
    reference = {n: [*make_random_turns(rng, "abcd", 15), Turn(75, 78, "a")] for n in names}
    hypothesis = {n: make_random_turns(rng, "vwxyz"[: rng.randint(1, 5)], 20) for n in names}
    uem = {n: [(rng.randrange(10), 30.5), (rng.randrange(31, 40), 80)] for n in names}
    command = [program("sctk"), "md-eval", "-af", "-c", str(collar), *["-1"] * skip_overlap]
    for flag, write, content in (
        ("-r", format_rttm, reference),
        ("-s", format_rttm, hypothesis),
        ("-u", format_uem, uem),
    ):
        (tmp_path / flag).write_text("".join(write(*pair) for pair in content.items()))
        command += [flag, tmp_path / flag]
    report = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    pattern = r"(?:(?:SCORED|MISSED|FALARM) SPEAKER|SPEAKER ERROR) TIME = *([\d.]+)"
    errors = list(score(reference, hypothesis, uem, collar, skip_overlap).values())
    actual_seconds = [value for case in [*errors, total(errors)] for value in get_seconds(case)]
    assert actual_seconds == pytest.approx(list(map(float, re.findall(pattern, report))), abs=0.006)


def test_der_and_jer_match_exhaustive_pairing():
    def get_active_seconds(turns, speaker):
        return {s for t in turns if t.speaker == speaker for s in range(int(t.start), int(t.end))}

    for seed in range(40):
        rng = random.Random(seed)
        reference, hypothesis = (
            make_random_turns(rng, "abc", 8, 1),
            make_random_turns(rng, "xyz", 8, 1),
        )
        ref_sets = [active for name in "abc" if (active := get_active_seconds(reference, name))]
        hyp_sets = [get_active_seconds(hypothesis, name) for name in "xyz"]
        pairings = [list(zip(ref_sets, order, strict=False)) for order in permutations(hyp_sets)]
        max_total = sum(
            max(sum(s in x for x in side) for side in (ref_sets, hyp_sets)) for s in range(70)
        )
        correct_total = max(sum(len(a & b) for a, b in pairs) for pairs in pairings)
        jaccard_total = max(sum(len(a & b) / len(a | b) for a, b in pairs) for pairs in pairings)
        errors = score_recording(reference, hypothesis)
        assert errors.der == pytest.approx(
            100 * (max_total - correct_total) / sum(map(len, ref_sets))
        )
        assert errors.jer == pytest.approx(100 * (1 - jaccard_total / len(ref_sets)))


@pytest.mark.parametrize("seed", range(20))
def test_score_invariants(seed):
    rng = random.Random(seed)
    reference, hypothesis = make_random_turns(rng, "abcd", 20), make_random_turns(rng, "abc", 20)
    errors = score_recording(reference, hypothesis)

    renamed = [turn._replace(speaker=str(200 - ord(turn.speaker))) for turn in reference]
    perfect = score_recording(reference, renamed)
    assert (perfect.der, perfect.jer) == (0, 0)
    assert get_seconds(score_recording(renamed[::-1], hypothesis * 2)) == get_seconds(errors)
    swapped = score_recording(hypothesis, reference)
    assert [swapped.false_alarm, swapped.missed, swapped.confusion] == get_seconds(errors)[1:]

    first_half, second_half = (
        score_recording(reference, hypothesis, [region]) for region in [(0, 30), (30, 70)]
    )
    assert get_seconds(first_half + second_half)[:3] == pytest.approx(get_seconds(errors)[:3])
    assert first_half.confusion + second_half.confusion <= errors.confusion + 1e-9
    lenient = score_recording(reference, hypothesis, collar=0.25, skip_overlap=True)
    assert all(a <= b for a, b in zip(get_seconds(lenient), get_seconds(errors), strict=True))
    assert lenient.jer == errors.jer


def test_error_stretches_locate_each_kind():
    reference = [Turn(0, 4, "ann"), Turn(3, 8, "bob"), Turn(20, 21, "cy")]
    hypothesis = [Turn(0, 5, "1"), Turn(5, 9, "2"), Turn(9, 10, "3")]
    assert map_speakers(reference, hypothesis) == {"1": "ann", "2": "bob"}
    assert error_stretches(reference, hypothesis, uem=[(0, 15)]) == [
        ErrorSpan(3, 4, "missed"),
        ErrorSpan(4, 5, "confusion"),
        ErrorSpan(8, 10, "false_alarm"),
    ]


def test_empty_reference_has_undefined_der():
    assert score_recording([], []).der is None
    assert get_seconds(score_recording([], [Turn(1, 3, "x")])) == [0, 0, 2, 0]


def test_recording_missing_from_uem_is_scored(caplog):
    turns = {"a": [Turn(0, 2, "x")]}
    assert score(turns, turns, {"b": [(0, 1)]})["a"].scored == 2
    assert "not in the UEM, so scored from end to end: a" in caplog.messages
