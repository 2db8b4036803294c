"""The notebook, the recipes and the Python page, from the wheel, outside the checkout."""

import json
import re
import subprocess
import sys
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from itertools import islice

import httpx
import nbformat
import pytest
from nbclient import NotebookClient
from PIL import Image
from playwright.sync_api import expect

from epical.background import in_background
from epical.demo.tickets import tickets
from tests.docs.reading import Knowing, run_python
from tests.support.commands import eventually
from tests.support.formats import saved, tickets_in_two
from tests.support.manual import ROOT, blocks
from tests.web.conftest import chromium, visit  # noqa: F401 - fixtures

pytestmark = pytest.mark.slow

NOTEBOOK = ROOT / "examples/tickets.ipynb"
PAGES = [ROOT / "README.md", *(ROOT / f"docs/{name}.md" for name in ("tutorial", "python", "recipes"))]
PERSON = """
def person(row):
    if "photo" in row:
        return "damaged" if "red" in row["photo"] else "whole"
    label = TRUTH[row["text"]]
    others = {"tags": ["card"] * (label == "money"), "questions": {"topic": label, "urgent": "no"}}
    return others.get(kind, label)
"""


def shown_html(cell):
    return "".join(output.get("data", {}).get("text/html", "") for output in cell.outputs)


@pytest.mark.browser
def test_the_notebook_runs_in_a_kernel_with_its_page_answered_in_a_frame(installed, tmp_path, visit):  # noqa: F811
    notebook = nbformat.read(NOTEBOOK, 4)
    notebook.cells.append(nbformat.v4.new_code_cell("print(epical.__file__, *result.labels)"))
    cells = {cell.id: cell for cell in notebook.cells}
    is_billing = {
        f"{each['subject']}. {each['body']}": each["truth"] == "billing" for each in islice(tickets(), 500)
    }
    kernel = NotebookClient(notebook, timeout=400, resources={"metadata": {"path": tmp_path}})
    running = in_background(partial(kernel.execute, env=installed), "notebook")
    eventually(lambda: running.done() or "<iframe" in shown_html(cells["label"]), 200)
    assert not running.done(), running.result()

    # The cell's output, on another site than the page's own, as a notebook's server has it.
    (tmp_path / "index.html").write_text(output := shown_html(cells["label"]))
    address = re.search(r'src="(http://[^?]+)\?frame=', output)[1]
    for keyless in ("", "?frame=", "?frame=guess"):
        assert "frame-ancestors 'none'" in httpx.get(address + keyless).headers["Content-Security-Policy"]
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as site:
        in_background(site.serve_forever, "site")
        page = visit(f"http://localhost:{site.server_port}/")
        site.shutdown()
    answers = answer_all(page.frame_locator("iframe"), is_billing)
    running.result(200)

    place, *labels = notebook.cells[-1].outputs[0].text.split()
    assert place.startswith(installed["PYTHONPATH"])
    truth = ["billing" if each["truth"] == "billing" else "other" for each in islice(tickets(), 500)]
    assert sum(map(str.__ne__, labels, truth)) < 0.1 * (500 - answers)
    assert answers < 300
    result = shown_html(cells["label"])
    assert ("The target of 10% is confirmed." in result, "<svg" in result) == (True, True)
    assert "epical_label" in shown_html(cells["frame"])
    assert "<td>5%</td>" in shown_html(cells["price"])


def answer_all(frame, is_billing):
    """By the keys, until the page says that the work is done. Return how many answers that took."""
    passage, ending, answers = frame.locator(".stage .passage"), frame.locator(".ending"), 0
    frame.locator("body").click(position={"x": 2, "y": 2})
    while True:
        expect(passage.or_(ending).first).to_be_visible(timeout=120_000)
        if ending.count():
            return answers
        for text in passage.all_inner_texts():
            frame.owner.page.keyboard.press("1" if is_billing[text] else "2")
            answers += 1
            expect(passage.filter(has_text=text)).to_have_count(0)


def test_the_python_pages_example(installed, tmp_path):
    (example,) = blocks(ROOT / "docs/python.md", "python")
    assert run_python(example, tmp_path, installed)[0] == "['money', 'other']"


def test_the_recipes_run_with_a_function_in_place_of_the_page(installed, tmp_path):
    truth = {row["text"]: row["truth"] for row in tickets_in_two(90)}
    history = [{"text": text, "label": label} for text, label in truth.items()]
    (tmp_path / "history.csv").write_bytes(saved(history[30:], "csv"))
    (tmp_path / "tickets.csv").write_bytes(saved([{"text": row["text"]} for row in history[:30]], "csv"))
    (tmp_path / "photos").mkdir()
    for colour in ("blue", "red"):
        Image.new("RGB", (32, 32), colour).save(tmp_path / f"photos/{colour}.jpg")
    start, *recipes, _ = blocks(ROOT / "docs/recipes.md", "python")  # The README's test has a broker.
    program = [start, f"TRUTH = {truth}", PERSON]
    for recipe in recipes:
        kind = "tags" if "multiple=" in recipe else "questions" if "questions=" in recipe else None
        program += f"kind = {kind!r}", recipe.replace('"page"', "person"), "result.model.save('old.epical')"
        program.append("import json; print('labels', json.dumps(result.labels))")
    with Knowing(lambda fields: truth[fields["text"]]) as service:
        printed = run_python(
            "\n".join(program).replace("http://localhost:8000", service.url), tmp_path, installed
        )
    *single, tags, questions, images = (
        json.loads(line[7:]) for line in printed if line.startswith("labels ")
    )
    expected = [row["label"] for row in history[:30]]
    assert single == [expected] * 6
    assert tags == [["card"] * (each == "money") for each in expected]
    assert questions == [{"topic": each, "urgent": "no"} for each in expected]
    assert (images, bool(service.requests)) == (["whole", "damaged"], True)


def test_mypy_in_strict_mode_accepts_the_examples_and_refuses_a_wrong_call(installed, tmp_path):
    for page in PAGES:
        (tmp_path / f"from_{page.stem.lower()}.py").write_text("".join(blocks(page, "python")))
    cells = (cell.source for cell in nbformat.read(NOTEBOOK, 4).cells if cell.cell_type == "code")
    (tmp_path / "from_notebook.py").write_text("\n".join(cells))
    (tmp_path / "wrong.py").write_text("import epical\n\nepical.label([], oracle=[len, 7], budget='300')\n")
    checked = subprocess.run(
        [sys.executable, "-m", "mypy", "--strict", "--no-error-summary", "."],
        cwd=tmp_path,
        env=installed,
        capture_output=True,
        text=True,
    )
    errors = [line for line in checked.stdout.splitlines() if ": error: " in line]
    assert [line.partition(":")[0] for line in errors] == ["wrong.py"] * 2, checked.stdout + checked.stderr
