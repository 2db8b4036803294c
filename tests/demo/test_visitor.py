import orjson
import pytest

from benchmarks.team import Team
from epical.demo.stream import STEP_EVENTS, demo_task, visitor_messages
from epical.engine.engine import Engine
from epical.features.build import build_reader
from oracle_adapters import Answer


@pytest.mark.parametrize("seed", [0, 1])
def test_the_model_begins_to_label_within_sixty_answers(default_encoder, seed):
    task = demo_task(human=True)
    reader = build_reader(task.input, task.hidden_fields)
    team = Team(engine := Engine(task, reader, seed))
    messages, truth = visitor_messages(seed, lambda: False), {}
    while not engine.counts.current["imputed"] and engine.counts.answers < 60:
        if engine.counts.answers % 3 == 0:
            batch = reader.read([next(messages) for _ in range(STEP_EVENTS)])
            truth |= {event.id: orjson.loads(event.payload)["truth"] for event in batch.events}
            team.step([batch])
        team.step([Answer(query.id, truth[query.event_id]) for query in team.take(1)])
    imputed = [record for record in team.records.values() if record["source"] == "imputed"]
    assert imputed
    assert sum(record["label"] != truth[record["id"]] for record in imputed) <= 0.05 * len(imputed)
