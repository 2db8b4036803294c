from tests.support.commands import epical, records_of
from tests.support.tickets import ticket_lines, write_task


def test_a_lost_label_stops_the_run_and_a_rename_reaches_the_whole_export(tmp_path):
    task_file, events = write_task(tmp_path, learner="mellowness = 0.001"), tmp_path / "events.jsonl"
    events.write_bytes(b"".join(ticket_lines(600)))
    where = "--task", task_file, "--state", tmp_path / "state"
    epical("label", events, *where)
    before = records_of(epical("export", *where).stdout)
    assert {record["source"] for record in before if record["label"] == "billing"} == {"imputed", "queried"}

    task_file.write_text(task_file.read_text().replace('"billing"', '"finance"'))
    assert "for 'billing'" in epical("label", events, *where, status=2).stderr
    task_file.write_text(task_file.read_text() + '\n[renamed_labels]\nbilling = "finance"\n')
    epical("label", events, *where)
    after = records_of(epical("export", *where).stdout)
    assert [record["label"] for record in after] == [
        record["label"].replace("billing", "finance") for record in before
    ]
