from floorholder.exports.turn_taking import TurnTaking, measure_turn_taking
from floorholder.turns import Turn

TURNS = [
    Turn(0, 4, "A"),
    Turn(2, 3, "B"),  # a backchannel
    Turn(4.1, 6, "A"),  # after too short a silence to be a pause
    Turn(7, 10, "A"),  # after a pause
    Turn(9, 12, "B"),  # an interruption
    Turn(11.8, 14, "A"),  # an overlap too short to be one
    Turn(20, 21, "A"),  # a new turn, after a long silence
    Turn(23, 25, "B"),
]


def test_measures_of_a_known_conversation():
    measures = measure_turn_taking(TURNS, "ABC")
    assert measures["A"] == TurnTaking(12.1, 0.6685, 3, 4.4, 1, 1.0, 2.2, 0, 0, 1, -0.2, {"B": 1})
    assert measures["B"] == TurnTaking(6, 0.3315, 2, 2.5, 0, None, 2.2, 1, 1, 0, 0.5, {"A": 2})
    assert measures["C"] == TurnTaking(0, 0, 0, None, 0, None, 0, 0, 0, 0, None, {})


def test_a_speaker_who_overlaps_themselves_counts_once():
    measures = measure_turn_taking([Turn(0, 4, "A"), Turn(2, 5, "A")], "A")["A"]
    assert (measures.talk_time, measures.overlap_time, measures.turns) == (5, 0, 1)
