import json
import sys

import pytest
from typer.testing import CliRunner

from epical.cli.reproduce import app
from epical.errors import UsageError
from tests.support.digits import write_digits


def reproduce(*arguments):
    result = CliRunner().invoke(app, [*map(str, arguments), "--jobs", "1"], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def test_the_thresholds_table_json_and_plot(tmp_path):
    results = json.loads(reproduce("thresholds", "--trials", 20, "--json"))
    table = reproduce("thresholds", "--trials", 20, "--plot", tmp_path / "figure.png")
    first_row = next(line for line in table.splitlines() if "epical" in line).split("|")[3:-1]
    assert len(results) == 28
    assert list(map(str.strip, first_row)) == [f"{result['mean_queries']:.1f}" for result in results[:7]]
    assert (tmp_path / "figure.png").read_bytes().startswith(b"\x89PNG")


def test_the_mnist_table_json_and_plot(tmp_path):
    call = ["mnist", "--data", write_digits(tmp_path / "mnist.npz"), "--trials", 2, "--unknown", "8+3"]
    call += ["--beta", 0, "--beta", 1, "--learner", "passive", "--learner", "paper"]
    results = json.loads(reproduce(*call, "--json"))
    failures = {(each["beta"], each["learner"]): each["queries"]["failures"] for each in results}
    assert list(failures) == [(1, "passive"), (1, "paper"), (0, "passive"), (0, "paper")]
    assert (failures[1, "passive"], failures[0, "passive"]) == (0, 2)
    assert list(results[0]["queries"]["quantiles"]) == ["25", "50", "75", "85", "95"]
    assert reproduce(*call, "--plot", tmp_path / "figure.svg").count(" never ") >= 5
    assert "U = 8+3: 95th percentile" in (tmp_path / "figure.svg").read_text("utf-8")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--unknown", "5"], "choose from 3, 1"),
        (["--learner", "mine"], "choose from passive"),
        (["--beta", "2"], "between 0 and 1"),
        (["--beta", "nan"], "between 0 and 1"),
        (["--plot", "figure.doc"], "must end in .png"),
        (["--plot", "absent/figure.png"], "no folder absent"),
        ([], "cannot read absent.npz"),
    ],
)
def test_a_wrong_call_is_refused_before_any_work(arguments, cause):
    with pytest.raises(UsageError, match=cause):
        reproduce("mnist", "--data", "absent.npz", *arguments)


def test_a_plot_without_matplotlib_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(UsageError, match=r"epical\[plots\]"):
        reproduce("thresholds", "--plot", "figure.png")
