import json
from itertools import product
from random import Random

import pytest
import typer
from typer.testing import CliRunner

from epical.cli.simulate import simulate
from epical.errors import UsageError

SIMULATED = 'kind = "simulated"\ncost = 0.5'


def history(count=1500):
    random = Random(0)
    points = [(round(random.gauss(0, 1), 3), round(random.gauss(0, 1), 3)) for _ in range(count)]
    return [
        {"id": f"e{row}", "x": x, "y": y, "truth": "up" if x + y > 0 else "down"}
        for row, (x, y) in enumerate(points)
    ]


@pytest.fixture
def run(tmp_path):
    app = typer.Typer()
    app.command()(simulate)

    def run(
        events,
        *arguments,
        oracle=SIMULATED,
        tables="[learner]\nmellowness = 0.003",
        table=False,
        labels='labels = ["up", "down"]',
    ):
        file, task = tmp_path / "history", tmp_path / "task.toml"
        file.write_text(events if isinstance(events, str) else "\n".join(map(json.dumps, events)))
        task.write_text(f'name = "t"\n{labels}\n{tables}\n[[oracles]]\n{oracle}\n')
        call = [file, "--task", task, *arguments, *([] if table else ["--json"])]
        output = CliRunner().invoke(app, list(map(str, call)), catch_exceptions=False).stdout
        return output if table else json.loads(output)

    return run


def test_every_event_is_accounted_for_and_the_curves_fall(run):
    result = run(history())
    assert (result["events"], result["held_out"], result["rejected"]) == (1200, 300, 0)
    assert sum(result["sources"].values()) == 1200
    assert result["queries"] == 2 * result["cost"] < 400
    asked_twice = result["queries"] - result["sources"]["queried"]
    assert 0 <= asked_twice <= result["audits"]
    assert result["wrong"]["queried"] == 0
    assert result["imputed_error"] == result["wrong"]["imputed"] / result["sources"]["imputed"] < 0.1
    assert result["curve"][-1] == {"queries": result["queries"], "test_error": result["test_error"]}
    assert result["test_error"] < 0.05
    assert result["passive_curve"][-1]["queries"] >= result["queries"]


def test_labels_that_cannot_be_learned_show_as_wrong(run):
    random = Random(1)
    result = run([event | {"truth": random.choice(["up", "down"])} for event in history()])
    assert 0.4 < result["imputed_error"] < 0.6
    assert 0.4 < result["test_error"] < 0.6


def test_a_real_oracle_is_never_asked(run):
    with pytest.raises(UsageError, match="--truth FIELD"):
        run(history(), oracle='kind = "human"')
    assert run(history(), "--truth", "truth", oracle='kind = "human"') == run(history()) | {"cost": 0}


def test_the_truth_option_keeps_the_old_oracles_fields_hidden(run):
    events = [event | {"checked": event["truth"]} for event in history()]
    assert run(events, "--truth", "checked")["curve"] == run(history())["curve"]


def test_csv_gives_the_same_result(run):
    rows = [",".join(map(str, event.values())) for event in history()]
    assert run("\r\n".join(["id,x,y,truth", *rows])) == run(history())


def test_unusable_rows_are_counted_and_an_edit_replaces_its_event(run, caplog):
    events = history()
    extra = [events[0] | {"truth": "sideways", "id": "a"}, {"id": "b", "x": 1}, [1], events[0] | {"x": 9}]
    assert run(events[:1] + extra + events) == run(events) | {"rejected": 3}
    assert "3 rows are left out" in caplog.text


def test_too_few_labelled_events_is_an_error_that_names_the_cause(run):
    with pytest.raises(UsageError, match=r"0 labelled events.*'label' is missing"):
        run(history(), "--truth", "label")
    with pytest.raises(UsageError, match="49 labelled events, and 50 are needed"):
        run(history(49))


def test_too_long_a_file_is_refused(run, monkeypatch):
    monkeypatch.setattr("epical.experiments.history.MAX_ROWS", 100)
    assert run(history(100))["events"] == 80
    with pytest.raises(UsageError, match="over 100 rows"):
        run(history(101))


def test_late_answers_all_arrive_and_abstentions_are_counted(run):
    events = [event | {"side": "left" if event["x"] < -1 else "right"} for event in history()]
    result = run(
        events, oracle=f'{SIMULATED}\ndelay_events = 300\nregion = "side"\nunknown = ["left"]\nbeta = 0'
    )
    assert result["abstentions"] >= result["sources"]["abstained"] > 0
    assert result["cost"] == result["queries"] / 2


def test_a_rate_budget_is_set_aside_aloud(run, caplog):
    assert run(history(), tables="[learner]\nmellowness = 0.003\n[budget]\nrate = 5") == run(history())
    assert "budget.rate is ignored" in caplog.text


def test_the_tables_and_the_plot(run, tmp_path):
    events, target = history(500), ("--target", 0.1)
    result = run(events, *target, tables="")
    output = run(events, *target, "--plot", tmp_path / "curve.png", tables="", table=True)
    assert f"{result['queries']:,} queries for 400 events" in output
    assert f"at most {result['imputed_error_bound']:.2%}" in output
    assert (tmp_path / "curve.png").read_bytes().startswith(b"\x89PNG")


def test_it_prices_several_targets_as_a_stream_and_as_a_pool(run, tmp_path):
    tables, arguments = '[learner]\nmodel = "linear"', ("--target", 0.1, "--target", 0.02)
    costs = run(history(700), *arguments, tables=tables)["targets"]
    assert [(each["target"], each["as_pool"]) for each in costs] == list(product((0.02, 0.1), (False, True)))
    assert all(each["cost"] == each["queries"] / 2 for each in costs)
    assert costs[1]["queries"] > costs[3]["queries"]
    assert {each["verdict"] for each in costs[1::2]} == {"confirmed"}
    printed = run(history(200), "--plot", tmp_path / "plot.svg", tables=tables, table=True)
    assert all(words in printed for words in ("| 1% ", "| 4% ", "a pool", "cost"))
    assert (tmp_path / "plot.svg").stat().st_size > 10_000
    with pytest.raises(UsageError, match=r"such as 0\.05 for 5%"):
        run(history(), "--target", 5, tables=tables)


def test_with_several_questions_an_event_with_some_wrong_tags_is_wrong_in_part(run):
    labels = """questions = [
        {name = "q", labels = ["a", "b"], multiple = true}, {name = "way", labels = ["up", "down"]}
    ]"""
    events = [each | {"tags": "a; b"} for each in history(100)]
    events = [each | {"whole": {"q": ["a", "b"], "way": each["truth"]}} for each in events]
    options = {"labels": labels, "tables": "[learner]\ntarget_error = 0.01"}
    perfect = run(events, "--truth", "tags", "--truth", "truth", "--target", "0.01", **options)
    assert (perfect["sources"]["queried"], perfect["wrong"]["queried"]) == (80, 0)
    chain = 'kind = "simulated"\ntruth = "whole"\nnoise = 1'
    slipping = run(events, "--target", "0.01", oracle=chain, **options)
    # Half of the slips miss one of two tags, and the others get the second question wrong.
    assert slipping["wrong"]["queried"] == pytest.approx(0.75 * 80, abs=8)
    with pytest.raises(UsageError, match="has the field 'tgas'"):
        run(events, "--truth", "tgas", "--truth", "truth", **options)
