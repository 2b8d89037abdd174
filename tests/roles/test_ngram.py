import numpy as np
import pytest

from floorholder.roles.ngram import compute_perplexity, log_probability, train_ngram


def test_witten_bell_matches_formula():
    unigram, bigram = train_ngram([np.array([0, 1, 0, 1, 0])], num_roles=3, order=2)
    assert unigram == pytest.approx(np.array([3 + 2 / 3, 2 + 2 / 3, 2 / 3]) / 7)
    assert bigram[0] == pytest.approx((np.array([0, 2, 0]) + unigram) / 3)
    assert bigram[2] == pytest.approx(unigram)


@pytest.mark.parametrize("length", range(5))
def test_probabilities_of_all_sequences_sum_to_one(length):
    ngram = train_ngram([np.random.default_rng(0).integers(3, size=30)], 3)
    sequences = [np.array(roles, int) for roles in np.ndindex((3,) * length)]
    assert sum(np.exp(log_probability(ngram, roles)) for roles in sequences) == pytest.approx(1)


def test_perplexity_decreases_with_order_on_trigram_pattern():
    sequence = np.tile([0, 1, 0, 2], 500)
    ngram = train_ngram([sequence], 3)
    perplexities = [compute_perplexity(ngram[:order], [sequence]) for order in (1, 2, 3)]
    assert perplexities == pytest.approx([2**1.5, 2**0.5, 1], abs=0.01)
