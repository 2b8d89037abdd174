import numpy as np

from floorholder.roles.floor import extract_floor_turns
from floorholder.turns import Turn, find_floor_holder, turns_to_activity


def make_activity(*turns):
    return turns_to_activity([Turn(*turn) for turn in turns], "abc", 1000)


def list_floor_turns(active, **options):
    return np.column_stack(extract_floor_turns(active, **options)).tolist()


def test_pauses_up_to_300_ms_are_bridged():
    active = make_activity((0, 1, "a"), (1.3, 2, "a"), (2.31, 3, "a"))
    assert list_floor_turns(active, merge=False) == [[0, 200], [0, 69]]
    assert list_floor_turns(active) == [[0, 269]]


def test_overlap_is_assigned_to_earliest_onset():
    active = make_activity((0, 4, "b"), (1, 2, "a"), (3, 6, "c"), (3.5, 7, "a"))
    assert list_floor_turns(active) == [[1, 400], [2, 200], [0, 100]]


def test_word_inside_short_pause_does_not_take_floor():
    active = make_activity((0, 2, "b"), (1.9, 2.5, "a"), (2.2, 4, "b"))
    assert list_floor_turns(active) == [[1, 400]]
    assert find_floor_holder(active)[[195, 210, 230, 500]].tolist() == [1, 0, 1, -1]


def test_silence_has_no_turns():
    assert list_floor_turns(make_activity()) == list_floor_turns(make_activity(), merge=False) == []
