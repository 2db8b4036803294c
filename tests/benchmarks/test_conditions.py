"""benchmarks/conditions measures rightly, and a seed fixes its runs."""

import json
from collections import Counter
from dataclasses import replace
from random import Random

import pytest

import epical
from benchmarks.conditions import cells, results
from benchmarks.conditions.__main__ import main
from benchmarks.conditions.cells import Cell, Run
from benchmarks.conditions.comparison import moves
from benchmarks.conditions.conditions import CONDITIONS
from benchmarks.conditions.measures import Observer
from benchmarks.conditions.oracles import Team
from benchmarks.conditions.play import play
from benchmarks.conditions.streams import Stream
from benchmarks.conditions.tables import overview
from benchmarks.conditions.trial import Trial
from oracle_adapters.human.desk import HumanDesk

WORDS = {"money": ["refund", "invoice", "charge", "fee"], "other": ["music", "alarm", "recipe", "flight"]}


def generated(count):
    """One row in fifty belies its words, and one vote in ten is wrong."""
    random = Random(0)
    for number in range(count):
        topic, rival = random.sample(list(WORDS), 2)
        yield {
            "text": f"{' '.join(random.choices(WORDS[topic], k=3))} n{number}",
            "size": random.random(),
            "truth": rival if number % 50 == 0 else topic,
            "vote": rival if number % 10 == 5 else topic,
            "group": topic,
        }


def trial_of(condition, count=400, *, in_order=False, seed=0):
    stream = Stream(lambda: generated(count), count, 0.15, "money", has_votes=True, has_numbers=True)
    return CONDITIONS[condition].change(stream.trial(seed, in_order=in_order), stream, Random(seed))


def report(answers, bound, verdict="unproven", forecast=None):
    return {
        "events": 10,
        "error_bound": bound,
        "target_verdict": verdict,
        "answers_to_confirm": forecast,
        "pool": None,
        "proofs": [],
        "oracles": {"expert": {"answers": answers - 1, "abstentions": 1}},
    }


def observer_of_ten(**learner):
    rows = [{"id": str(number), "truth": "ab"[number >= 8]} for number in range(10)]
    return Observer(Trial(rows, ["a", "b"], learner or {"target_error": 0.2}, 0, in_order=True))


def send(observer, event_id, label, source="imputed", **more):
    observer.read_record({"id": str(event_id), "label": label, "source": source, **more})


@pytest.mark.parametrize(
    ("learner", "kept"), [({"target_error": 0.2}, False), ({"overall_error": 0.2}, True)]
)
def test_errors_are_those_of_the_newest_records(learner, kept):
    observer = observer_of_ten(**learner)
    send(observer, 0, "a")
    send(observer, 1, "b")
    observer.read_report(report(1, bound=0.4))
    send(observer, 1, "a")
    send(observer, 2, "a")
    send(observer, 3, "b", "queried", oracle="model")
    send(observer, 4, "b", "queried", oracle="expert")
    send(observer, 5, "b", "provisional")
    send(observer, 6, None, "abstained")
    send(observer, 8, "b", "queried", oracle="expert")
    observer.read_report(report(3, bound=0.25))
    expected = {
        "answers": 3,
        "unchecked": 0.4,
        "unsettled": 0.4,
        "lost": 2,
        "lowest_recall": 3 / 8,
        "error": 1 / 4,
        "first_error": 1 / 3,
        "revised": 1 / 3,
        "table_error": 2 / 6,
        "guess_error": 1,
        "kept": kept,
        "bound_held": True,
        "always_held": False,
    }
    assert {name: observer.figures()[name] for name in expected} == pytest.approx(expected)


def test_a_forecast_is_set_against_the_answers_that_it_took_to_confirm():
    observer = observer_of_ten()
    for answers, forecast in ((20, None), (50, 100), (70, 15), (80, 5), (90, 0)):
        observer.read_report(report(answers, 1, forecast=forecast))
    assert "forecast_50" not in observer.figures()
    observer.read_report(report(100, 0.1, "confirmed", 0))
    observer.read_report(report(500, 0.1, "confirmed", 0))
    figures = observer.figures()
    assert "forecast_25" not in figures
    assert (figures["forecast_50"], figures["forecast_75"], figures["left_at_zero"]) == (2, 0.5, 10)


def test_a_false_verdict_is_named():
    observer = observer_of_ten()
    for number in range(10):
        send(observer, number, "b")
    observer.read_report(report(1, 0.1, "confirmed"))
    shown = overview({Cell("ten", "perfect", "pool"): {7: observer.figures()}})
    assert "seed 7: `confirmed`, with a true error of 80.00%" in shown
    assert "seed 7: the bound ended at 10.00%" in shown


def test_a_perfect_oracle_gets_the_labels_that_a_user_of_the_package_gets(tmp_path):
    trial, task_file = trial_of("perfect", seed=3), tmp_path / "task.toml"
    task_file.write_text(
        'name = "conditions"\nlabels = ["money", "other"]\nlearner.target_error = 0.15\n'
        'input = {text = ["text"], ignore = ["group", "vote"]}\noracles = [{kind = "simulated"}]'
    )
    result, figures = epical.label(trial.rows, task=task_file, seed=3), play(trial)
    pairs = zip(result.records, trial.rows, strict=True)
    wrong = [record["label"] != row["truth"] for record, row in pairs if record["source"] == "imputed"]
    assert any(wrong)
    assert figures["error"] == sum(wrong) / len(wrong)
    assert (figures["answers"], figures["verdict"]) == (result.report["answers"], "confirmed")


@pytest.mark.parametrize("in_order", [False, True])
def test_a_seed_fixes_a_run_with_a_language_model_and_people(in_order, monkeypatch):
    given, answer = Counter(), HumanDesk.answer

    def counted(desk, person, *arguments):
        given[person] += 1
        answer(desk, person, *arguments)

    monkeypatch.setattr(HumanDesk, "answer", counted)
    trial = replace(trial_of("llm", 250, in_order=in_order), team_slips=0.02)
    figures = play(trial)
    assert (len(given), given.total()) == (5, figures["answers"])
    assert figures["votes"] > 0
    assert figures["lost"] == 0
    assert play(trial) == figures
    assert not in_order or play(replace(trial, seed=1)) != figures


def test_a_run_that_stalls_is_a_failure(monkeypatch):
    monkeypatch.setattr(Team, "step", lambda *_: None)
    monkeypatch.setattr("benchmarks.conditions.play.STALLED_SECONDS", 30)
    assert Run(Cell("readings", "team", "pool"), 0).play()["failure"].startswith("StalledError")


@pytest.mark.parametrize("condition", sorted(CONDITIONS.keys() - {"perfect"}))
def test_each_condition_changes_the_trial_in_a_way_that_its_seed_fixes(condition, monkeypatch):
    cell = Cell("made-up", condition, "pool")
    rows = [row | {"truth": f"label{number % 70}"} for number, row in enumerate(generated(7000))]
    stream = Stream(lambda: rows, 7000, 0.15, "money", 70, has_votes=True, has_numbers=True)
    monkeypatch.setitem(cells.STREAMS, cell.stream, stream)
    assert cell.trial(0) == cell.trial(0) != cell._replace(condition="perfect").trial(0)


def test_the_quick_form_is_part_of_the_whole():
    assert set(cells.ALL) > cells.QUICK


def test_only_figures_beyond_the_spread_have_moved():
    def runs(answers, errors, **same):
        pairs = enumerate(zip(answers, errors, strict=True))
        return {seed: {"answers": count, "error": error, **same} for seed, (count, error) in pairs}

    before = runs([100, 110, 120], [0.01, 0.02, 0.03], verdict="confirmed", forecast_50=1, seconds=1)
    now = runs([150, 160, 170], [0.02, 0.03, 0.04], verdict="unproven", seconds=9)
    assert [name for name, *_ in moves(before, now)] == ["answers", "forecast_50", "confirmed"]
    assert list(moves(before, before)) == []


def test_a_file_of_results_is_resumed(tmp_path, capsys):
    file, cell = tmp_path / "results.jsonl", Cell("readings", "rows-300", "pool")
    results.append(file, cell, 0, {"failure": "from the earlier run"})
    main(file, stream=[cell.stream], condition=[cell.condition], form=[cell.form], seeds=2, jobs=1)
    assert [json.loads(line)["seed"] for line in file.read_text().splitlines()] == [0, 1]
    shown = capsys.readouterr().out
    assert f"| {cell} | 1 | {results.read(file)[cell][1]['answers']} |" in shown
    assert "seed 0: from the earlier run" in shown
