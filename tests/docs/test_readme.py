"""Runs the README's three ways in as written, from the wheel, outside the checkout."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from kafka import KafkaAdminClient

from tests.docs.reading import OLLAMA, Knowing, run_python, run_with_a_person
from tests.support.commands import eventually
from tests.support.formats import loaded, saved, tickets_in_two
from tests.support.manual import ROOT, blocks

pytestmark = pytest.mark.slow

(FRAME,) = blocks(ROOT / "README.md", "python")
(SPREADSHEET,) = (block for block in blocks(ROOT / "README.md", "sh") if "xlsx" in block)
(TOPIC,) = (block for block in blocks(ROOT / "README.md", "sh") if "--topic" in block)
TRUTH = {ticket["text"]: ticket["truth"] for ticket in tickets_in_two(20)}
ROWS = [{"text": text, "position": number} for number, text in enumerate(TRUTH)]


def truth(fields):
    return TRUTH[fields["text"]]


def test_a_spreadsheet_is_labelled_in_two_commands(installed, tmp_path):
    (tmp_path / "tickets.xlsx").write_bytes(saved(ROWS, "xlsx"))
    init, label = SPREADSHEET.splitlines()
    subprocess.run(["bash", "-c", init], cwd=tmp_path, env=installed, check=True)
    run_with_a_person(["bash", "-c", f"exec {label}"], tmp_path, installed, truth)
    back = loaded((tmp_path / "labelled.xlsx").read_bytes(), "xlsx")
    assert [(row["text"], row["position"], row["epical_label"]) for row in back] == [
        (*row.values(), truth(row)) for row in ROWS
    ]


def test_a_data_frame_is_labelled_in_ten_lines(installed, tmp_path):
    assert len(FRAME.splitlines()) <= 10
    (tmp_path / "tickets.csv").write_bytes(saved(ROWS, "csv"))
    with Knowing(truth) as model:
        program = FRAME.replace(OLLAMA, model.url) + "print(epical.__file__)"
        place = run_with_a_person([sys.executable, "-c", program], tmp_path, installed, truth)
    assert place.startswith(installed["PYTHONPATH"])
    back = loaded((tmp_path / "labelled.csv").read_bytes(), "csv")
    assert [row["epical_label"] for row in back] == list(TRUTH.values())


def fill(broker, topic, records):
    with KafkaAdminClient(bootstrap_servers=broker.address) as admin:
        admin.create_topics([topic])
        admin.wait_for_topics([topic])
    broker.send(topic, [(key, value and json.dumps(value).encode()) for key, value in records])


@pytest.mark.kafka
def test_a_topic_is_labelled_in_two_commands(broker, installed, tmp_path):
    init, serve = TOPIC.replace("localhost:9092", broker.address).replace("tickets", "readme").splitlines()
    fill(broker, "readme", [(None, row) for row in ROWS])
    shell = {"cwd": tmp_path, "env": installed | {"EPICAL_WEB__PORT": "0", "EPICAL_MONITORING__PORT": "0"}}
    subprocess.run(["bash", "-c", init], **shell, check=True)
    with subprocess.Popen(["bash", "-c", f"exec {serve}"], **shell) as service:
        try:
            with KafkaAdminClient(bootstrap_servers=broker.address) as admin:
                eventually(lambda: "readme.labels" in admin.list_topics())
                admin.wait_for_topics(["readme.labels"])
            eventually(lambda: len(dict(broker.read("readme.labels"))) == len(ROWS))
        finally:
            service.kill()


@pytest.mark.kafka
def test_the_recipe_that_it_links_to_keeps_each_events_settled_label(broker, installed, tmp_path):
    def record(key, source, label="money"):
        return key.encode(), source and {"id": key, "label": label, "source": source}

    first = [record(key, "imputed") for key in ("kept", "revised", "reopened", "erased")]
    later = record("revised", "queried", "other"), record("reopened", "provisional"), record("erased", None)
    fill(broker, "recipe.labels", [*first, *later])
    recipe = blocks(ROOT / "docs/recipes.md", "python")[-1].replace("tickets.labels", "recipe.labels")
    recipe = recipe.replace("localhost:9092", broker.address)
    program = f"{recipe}    if message.offset == 6:\n        break\nprint(settled)"
    assert run_python(program, tmp_path, installed) == [str({"kept": "money", "revised": "other"})]


def test_the_package_is_imported_beside_a_users_own_service_module(installed, tmp_path):
    (tmp_path / "service.py").write_text("PORT = 80\n")
    assert run_python("import epical.api.run, service; print(service.PORT)", tmp_path, installed) == ["80"]
    packages = {each.parent.name for each in Path(installed["PYTHONPATH"]).glob("*/__init__.py")}
    assert packages == {"epical", "oracle_adapters"}
