"""What must be true of a stream's periods, by its stored state and by what it has published."""

from collections import Counter

import orjson

from epical.engine.period_progress import EVERY_CLOCK
from epical.label_space import LabelSpace, key_of, renamed
from epical.state import schemas
from oracle_adapters import Form


def sample_of(stored):
    """Each label of the stored samples, with its event."""
    parts = (record.partition(b"\n") for key, record in stored.items() if key.startswith("sample/"))
    return [(schemas.Candidate(*orjson.loads(line)), orjson.loads(event)) for line, _, event in parts]


def check_periods(stored, newest, first_names=None):
    """`newest` has the last record of each id. No id may have been forgotten."""
    periods = schemas.Periods.model_validate_json(stored["core/periods"])
    counts, sample = schemas.Counts.model_validate_json(stored["core/counts"]), sample_of(stored)
    if not periods.open:
        assert not counts.by_era
        assert not sample
        return
    eras, live = _unchecked_eras(stored), [each for each in (periods.closed, periods.open) if each]
    sources = {each: record["source"] for each, record in newest.items()}
    assert {each for each in eras if sources[each] != "queried"} == {
        each for each, source in sources.items() if source == "imputed"
    }
    assert counts.uncovered == sum(era < counts.covered_era for era in eras.values())
    assert counts.covered_era < live[0].first_era
    assert [each.first_era for each in live[1:]] == [each.era + 1 for each in live[:-1]]
    assert periods.open.era == counts.era >= max(eras.values(), default=0)

    expected = Counter()
    for period in live:
        own = [era for era in eras.values() if period.first_era <= era <= period.era]
        expected.update(era if era == period.era else period.first_era for era in own)
        kept = [each for each, _ in sample if each.era == period.era]
        assert all(period.elapsed <= each.clock < period.cutoff for each in kept)
        if period.cutoff == EVERY_CLOCK:
            assert 0 <= expected[period.era] - len(kept) <= len(period.draws), "a label cannot be drawn"
    assert +Counter(counts.by_era) == expected

    assert len({each.event_id for each, _ in sample}) == len(sample)
    setup, names = orjson.loads(stored["core/setup"]), first_names or {}
    labels = LabelSpace(Form.of(setup["labels"], setup["questions"]))
    for each, event in sample:
        assert each.era == eras.get(each.event_id), f"{each} is not in force"
        assert each.era in {period.era for period in live}
        record, label = newest[event["id"]], labels[int(each.label)]
        assert each.revision == record["revision"], f"{each} is not of {record}"
        assert renamed(label, names) == renamed(key_of(record["label"]), names)


def unproved_ids(stored):
    periods = schemas.Periods.model_validate_json(stored["core/periods"])
    first = next(each for each in (periods.closed, periods.open) if each and each.wrong is None).first_era
    return {each for each, era in _unchecked_eras(stored).items() if era >= first}


def check_announced(announced, status):
    """Only a proof that has gone on is announced again, and the report has the last word on each."""
    assert len(set(announced)) == len(announced), "a proof was announced twice"
    numbers = [each.number for each in announced]
    assert numbers == sorted(numbers)
    listed = [each for each in status.proofs if each.before_version is not None]
    assert listed == list(
        {each.number: each for each in announced if each.before_version is not None}.values()
    )


def _unchecked_eras(stored):
    blocks = [orjson.loads(record) for key, record in stored.items() if key.startswith("ids/")]
    return {
        each: era
        for block in blocks
        for each, source, era, flags in zip(*map(block.get, ("ids", "sources", "eras", "flags")), strict=True)
        if source == "imputed" or flags & schemas.BELIEVED
    }
