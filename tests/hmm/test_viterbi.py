from itertools import groupby, product

import numpy as np
import pytest

from floorholder.hmm.viterbi import decode_best_speakers


def score_path(path, scores, classes, prior, penalty, min_steps):
    turns = [(speaker, len(list(steps))) for speaker, steps in groupby(path)]
    if min(length for _, length in turns) < min_steps:
        return -np.inf
    starts = np.cumsum([length for _, length in turns])[:-1]
    turn_classes = [classes[speaker] for speaker, _ in turns]
    priors = [
        sum(prior[tuple([first, *turn_classes][n : n + 3])] for n in range(len(turns) - 1))
        for first in range(len(prior))
    ]
    return scores[np.arange(len(path)), path].sum() + max(priors) - penalty[starts].sum()


@pytest.mark.parametrize("min_steps", [1, 2, 3])
@pytest.mark.parametrize("classes", [(0, 1, 2), (1, 0, 1)])
@pytest.mark.parametrize("seed", range(3))
def test_viterbi_matches_path_enumeration(seed, classes, min_steps):
    rng = np.random.default_rng(seed)
    scores, prior, penalty = 2 * rng.normal(size=(7, 3)), rng.normal(size=(3, 3, 3)), rng.random(7)
    model = (scores, np.array(classes), prior, penalty, min_steps)
    best = max(score_path(path, *model) for path in product(range(3), repeat=7))
    assert score_path(decode_best_speakers(*model).tolist(), *model) == pytest.approx(best)


def test_fewer_steps_than_the_minimum_go_to_one_speaker():
    assert decode_best_speakers(np.array([[1.0, 0], [0, 3]]), min_steps=5).tolist() == [1, 1]
    assert decode_best_speakers(np.zeros((0, 2))).tolist() == []
