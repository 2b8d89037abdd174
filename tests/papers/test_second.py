import numpy as np
import pandas as pd
import pytest

from floorholder import shipped
from floorholder.datatypes.stage_outputs import Speakers
from floorholder.roles.model_file import read_role_model
from floorholder.turns import Turn, turns_to_activity
from libs.papers.second import errors, plots, references, systems
from libs.papers.second.systems import CONTROL, NO_PRIOR, Prior, Recording, System

AMI = read_role_model(shipped.ROLES)
NAMES = ["PM", "ME", "UI", "ID"]
ORDER = ["ID", "PM", "UI", "ME", "UI", "ME", "UI", "ME"]
REFERENCE = [Turn(3 * n, 3 * n + (0.5 if n == 5 else 2.5), name) for n, name in enumerate(ORDER)]
ROLES = dict(zip(NAMES, NAMES, strict=True))
GRID = [(0.0, 0.0), (1.0, 0.0)]


def make_recording(dataset, roles=ROLES):
    return Recording(dataset, "meeting", REFERENCE, None, roles, "source")


def build_decoder(has_error):
    """If `has_error`, ME's half-second reply goes to ID by a narrow margin."""
    activity = turns_to_activity(REFERENCE, NAMES, 2400).astype(np.float32)
    scores = activity.copy()
    if has_error:
        activity[1500:1550], scores[1500:1550] = [0, 0, 0, 1], [0, 0.995, 0, 1]
    return systems.build_stage_4_decoder(
        Speakers(activity, activity, scores, scores[:0], scores[:0])
    )


def run_comparison(make_decoder, roles=ROLES):
    dev, test = [make_recording("dev", roles)], [make_recording("test", roles)]
    return errors.compare_priors(System("", make_decoder, GRID), AMI, dev, test), test


def test_error_table_shows_gain_for_trigram_only():
    results, test = run_comparison(lambda _: build_decoder(has_error=True))
    table = errors.build_error_table(results, test).set_index(["prior", "case"])
    assert table.loc[("none", ""), "error"] == pytest.approx(100 * 0.5 / 18)
    assert table.loc[(CONTROL.name, ""), "gain"] == 0
    trigram = table.loc[("trigram", "1"), ["scale", "error", "over_control", "better", "paper"]]
    assert trigram.tolist() == [1, 0, 100, 1, 11.5]
    assert errors.build_speaker_count_table(results, test)["none"].tolist() == pytest.approx(
        [100 * 0.5 / 18]
    )


def test_weights_are_tuned_on_dev_not_test():
    results, _ = run_comparison(
        lambda recording: build_decoder(has_error=recording.dataset == "test")
    )
    assert results[Prior("trigram", 1)].weights == (0, 0)
    assert results[Prior("trigram", 1)].confusion == pytest.approx(0.5)


def test_without_roles_there_is_no_case_1():
    results, _ = run_comparison(lambda _: build_decoder(has_error=True), roles={})
    assert {prior.case for prior in results} == {None, 2}


def test_plots_attribute_error_to_role_and_turn_length():
    results, _ = run_comparison(lambda _: build_decoder(has_error=True))
    outcomes = {"system": {"no prior": pd.concat(results[NO_PRIOR].turns)}}

    def get_bar_heights(figure):
        return [bar.get_height() for bar in figure.axes[0].patches]

    assert get_bar_heights(plots.plot_errors_by_length(outcomes)) == [100, 0]
    assert get_bar_heights(plots.plot_errors_by_role(outcomes)) == pytest.approx(
        [100, 100 * 5 / 5.5, 100, 100]
    )


def test_the_baseline_and_its_oracle_separate_distinct_voices():
    rng = np.random.default_rng(0)
    activity = turns_to_activity(REFERENCE, NAMES, 2400)
    cepstra = np.float32(activity @ rng.normal(0, 2, (4, 19)) + rng.normal(size=(2400, 19)))
    speech = activity.any(axis=1)
    for decoder in (
        systems.build_baseline_decoder(cepstra, speech, 4, 4),
        systems.build_oracle_decoder(cepstra, speech, REFERENCE),
    ):
        outcomes = plots.compute_turn_outcomes(decoder.without_prior, make_recording("test"))
        assert outcomes["correct"].sum() > 0.95 * outcomes["scored"].sum() > 17


def test_perplexity_with_and_without_merging():
    turns = [Turn(2 * n, 2 * n + 1, NAMES[n // 2 % 2]) for n in range(400)]
    labels = {"meeting": turns}, {"meeting": ROLES}
    table = references.build_perplexity_table(AMI, labels, labels).set_index("turns")
    assert table["count"].tolist() == ["200", "400", ""]
    unmerged = table.loc["not merged", ["unigram", "bigram", "trigram"]]
    assert unmerged.tolist() == pytest.approx([2, 2, 1], abs=0.03)
