import numpy as np
import pytest

from floorholder import shipped
from floorholder.back_end.parameters import read_back_end
from floorholder.scoring.der import Errors
from libs.training.adaptation import PAUSES
from libs.training.calibration import Outcome, calibrate_turns


def make_outcome(count_error, correct_proportion):
    rows = np.tile([2.0, 1.0, 0.0, correct_proportion], (10, 1))
    return Outcome(np.zeros(5), count_error, rows, [Errors()] * len(PAUSES))


def test_turn_confidence_includes_the_errors_of_wrong_speaker_counts():
    outcomes = [make_outcome(0, 1.0), make_outcome(0, 1.0), make_outcome(1, 0.4)]
    confidence = calibrate_turns(read_back_end(shipped.BACK_END), [outcomes]).confidence
    assert confidence.predict_probabilities(np.array([2.0, 1, 0])) == pytest.approx(0.8, abs=0.01)
