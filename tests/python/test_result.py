"""The result as a frame and as HTML, its model, and the prices of targets."""

import pickle
import re
from dataclasses import asdict
from xml.etree import ElementTree

import narwhals
import numpy as np
import pandas
import polars
import pyarrow
import pytest

import epical
from tests.python.test_label import FEW, KEYWORDS, Asked, truth
from tests.support.formats import tickets_in_two

ROWS = [row | {"amount": place % 7} for place, row in enumerate(tickets_in_two(900))]
LEARNED, NEW = ROWS[:800], ROWS[800:]
ADDED = ["epical_label", "epical_source", "epical_confidence", "epical_reason"]


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    """Of a call that was interrupted, and of the one that went on."""
    call = KEYWORDS | {"state": tmp_path_factory.mktemp("state"), "target_error": 0.05}
    with pytest.raises(KeyboardInterrupt):
        epical.label(LEARNED, **call, oracle=Asked(130, KeyboardInterrupt()))
    return epical.label(LEARNED, **call, oracle=truth)


@pytest.mark.parametrize("kind", [pandas.DataFrame, polars.DataFrame, pyarrow.Table.from_pylist, list])
def test_the_frame_is_of_the_users_kind_and_can_be_labelled_again(kind, tmp_path, caplog):
    def dicts(table):
        return table if kind is list else narwhals.from_native(table).to_arrow().to_pylist()

    frame = epical.label(given := kind(FEW), **KEYWORDS, oracle=truth, state=tmp_path).frame
    assert (type(frame), dicts(given), list(dicts(frame)[0])) == (type(given), FEW, [*FEW[0], *ADDED])
    assert [(row["epical_label"], row["epical_reason"]) for row in dicts(frame)] == [
        (truth(row), None) for row in FEW
    ]
    again = epical.label(frame, **KEYWORDS, oracle=Asked(0, AssertionError()), state=tmp_path).frame
    assert (dicts(again), caplog.text) == (dicts(frame), "")


@pytest.mark.parametrize(
    "columns", [["text", "truth"], [0, 1], pandas.MultiIndex.from_product([["a"], ["b", "c"]])]
)
def test_a_pandas_frame_keeps_its_index_and_what_it_held(columns):
    index = pandas.Index([9, 3, 3, 0, 7, 1], name="ticket")
    given = pandas.DataFrame([[row["text"], truth(row)] for row in FEW], index, columns)
    before = given.copy()
    result = epical.label(given, labels=["money", "other"], oracle=lambda row: [*row.values()][1])
    given.iloc[0, 0] = "changed later"
    pandas.testing.assert_frame_equal(result.frame.iloc[:, :2], before, check_column_type=False)
    assert list(result.frame["epical_label"].items()) == list(zip(index, map(truth, FEW), strict=True))


def test_it_shows_the_verdict_the_labels_and_the_whole_runs_errors(result):
    report, page = result.report, ElementTree.fromstring(f"<main>{result._repr_html_()}</main>")
    assert page.find("p").text == repr(result)
    assert f"at most {report['error_bound']:.1%} are wrong. The target of 5% is confirmed." in repr(result)
    cells = {row[0].text: (row[1].text, row[2].text.split()[0]) for row in page.iterfind(".//tbody/tr")}
    assert cells == {
        name: (str(result.labels.count(name)), f"{each['recall']:.1%}")
        for name, each in report["labels"].items()
    }
    across = [float(x) for x in re.findall(r"(\S+),", page.find(".//{*}polyline").get("points"))]
    ticks = {each.text: float(each.get("x")) for each in page.iterfind(".//{*}text")}
    interrupted_at = ticks["0"] + 1.3 * (ticks["100"] - ticks["0"])
    assert across == sorted(across)
    assert across[0] < interrupted_at < across[-1] <= float(page.find(".//{*}circle").get("cx"))


def test_the_verdict_counts_the_rows_whose_label_nobody_knew():
    result = epical.label(FEW[:1], **KEYWORDS, oracle=lambda _: None)
    assert result.summary == "1 row took 1 answer of the reference. It did not know the label of 1 row."


def test_a_label_stays_text_in_the_notebook():
    labels = ["<img src=x onerror=alert(1)>", "a & b"]
    page = ElementTree.fromstring(
        f"<main>{epical.label(FEW, labels=labels, oracle=lambda _: labels[0])._repr_html_()}</main>"
    )
    assert [row[0].text for row in page.iterfind(".//tbody/tr")] == labels


def test_the_model_predicts_as_a_classifier_does(result):
    model, frame = result.model, pandas.DataFrame(NEW)
    chances, labels = model.predict_proba(frame), model.predict(frame)
    assert (model.labels, chances.shape) == (["money", "other"], (100, 2))
    np.testing.assert_allclose(chances.sum(axis=1), 1, atol=1e-5)
    assert (model.classes_[chances.argmax(axis=1)] == labels).all()
    assert (labels == frame["truth"]).mean() > 0.9
    assert (model.predict(frame["text"]) == frame["truth"]).mean() > 0.9
    assert (model.predict([]).shape, model.predict_proba([]).shape) == ((0,), (0, 2))
    with_rejected = model.predict_proba([NEW[0], {"text": 1j}, NEW[1]])
    np.testing.assert_allclose(with_rejected, [chances[0], [np.nan] * 2, chances[1]], atol=1e-6)


def test_a_saved_model_gives_the_same_chances_whatever_else_the_rows_hold(result, tmp_path):
    result.model.save(path := tmp_path / "money.epical")
    loaded, rows = epical.load(str(path)), [row | {"note": "new", "size": 1e6} for row in NEW]
    assert loaded.labels == result.model.labels
    np.testing.assert_allclose(loaded.predict_proba(rows), result.model.predict_proba(NEW), atol=1e-4)
    loaded.save(copy := tmp_path / "copy.epical")
    assert copy.read_bytes() == path.read_bytes()
    (notes := tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(epical.UsageError, match="will not be written over"):
        loaded.save(notes)


def test_a_result_and_its_model_can_be_sent_to_another_process(result):
    (error := epical.TimedOutError("too late", result)).add_note("the answers are kept")
    error = pickle.loads(pickle.dumps(error))
    sent = error.result
    assert error.__notes__ == ["the answers are kept"]
    assert (str(error), sent, sent.frame) == ("too late", result, result.frame)
    assert sent._repr_html_() == result._repr_html_()
    np.testing.assert_allclose(sent.model.predict_proba(NEW), result.model.predict_proba(NEW), atol=1e-4)


def test_a_price_is_what_labelling_takes_and_a_looser_target_is_cheaper():
    strict, loose = prices = epical.simulate(LEARNED, truth="truth", text="text", targets=[0.2, 0.05])
    epical.label(LEARNED, **KEYWORDS, oracle=(asked := Asked()), target_error=0.05)
    assert strict.answers == pytest.approx(len(asked), rel=0.25)
    assert (strict.target, strict.share, strict.verdict) == (0.05, strict.answers / 800, "confirmed")
    assert (loose.answers < strict.answers, strict.error < 0.05) == (True, True)
    assert list(pandas.DataFrame(prices)) == list(asdict(strict))
    assert f"<td>5%</td><td>{strict.answers}</td>" in prices._repr_html_()
