import numpy as np
import pytest

from epical.control.error_control import ErrorControl
from epical.control.noise import Noise
from epical.control.policy import ASK_ALL
from epical.control.risk import Risk
from epical.control.target import Target
from epical.parameters import CONTROL
from tests.control.support import always, calibrated, teach

TARGET = Target(0.02, None)


def planned(answers=2000, chance=calibrated, seed=0, **parts):
    control = ErrorControl(teach(Risk(), chance, answers, seed=seed), **parts)
    control.plan(TARGET)
    return control


def test_the_threshold_nearly_always_keeps_the_target_and_wastes_little():
    thresholds = [planned(1000, seed=seed).threshold for seed in range(20)]
    errors = np.array([calibrated(np.linspace(each, 8, 500)).mean() for each in thresholds])
    assert (errors <= 0.02).sum() >= 17
    assert errors.mean() > 0.01


def test_nothing_is_imputed_on_a_short_record_or_a_bad_one():
    assert (
        planned(CONTROL.first_answers - 1, always(0)).threshold
        == planned(chance=always(0.1)).threshold
        == ASK_ALL
    )
    assert planned(CONTROL.first_answers, always(0)).threshold < ASK_ALL


@pytest.mark.parametrize(("answers", "threshold"), [(200, 1.1), (5000, 0)])
def test_only_a_young_model_asks_about_close_calls_that_the_target_would_allow(answers, threshold):
    control = planned(answers, always(0))
    control.plan(Target(0.1, None))
    assert control.threshold == pytest.approx(threshold, abs=0.1)


def test_novel_events_need_answers_of_their_own():
    control = planned()
    assert control.threshold < control.novel_threshold == ASK_ALL
    teach(control.risk, calibrated, 300, is_novel=True)
    control.plan(TARGET)
    assert control.novel_threshold < 4


def test_only_disagreement_that_leaves_no_room_raises_the_target():
    slight, hopeless = (Noise(1000, 80, 1000, 80, 80, 80, disputes) for disputes in (8, 40))
    assert planned(noise=hopeless).threshold < planned().threshold == planned(noise=slight).threshold


def test_mistakes_in_runs_raise_the_threshold():
    control = planned()
    shuffled = control.threshold
    for wrong in ([False] * 16 + [True] * 4) * 50:
        control.runs.add(wrong)
    control.plan(TARGET)
    assert control.threshold > shuffled + 1


def test_an_alarm_stops_imputing_until_the_risk_is_known_again():
    control = planned()
    assert not control.tests_for_drift(7.0)
    assert not control.check(1, 1, TARGET)
    assert (control.tests_for_drift(1.0), control.tests_for_drift(7.0)) == (False, True)
    assert control.check(5, 5, TARGET)
    control.raise_alarm()
    control.plan(TARGET)
    assert (control.threshold, control.recovering, control.alarms) == (ASK_ALL, True, 1)
    teach(control.risk, calibrated, 500)
    control.plan(TARGET)
    assert (control.threshold < ASK_ALL, control.recovering) == (True, False)


def test_an_unweighed_oracle_is_always_audited_at_first_and_never_not_at_all():
    chances = [ErrorControl(oracle_audits=each).oracle_audit_probability() for each in (0, 100, 10_000)]
    assert chances == pytest.approx([1, 0.37, 0.03], abs=0.01)


def test_a_target_for_all_labels_counts_only_on_answers_that_have_come():
    control, errors = planned(), []
    for unchecked_share in (0.2, 1.0):
        control.plan(Target(None, 0.02), unchecked_share)
        errors.append(calibrated(np.linspace(control.threshold, 8, 500)).mean())
    assert errors[0] > CONTROL.provable_share * 0.02 > errors[1]
