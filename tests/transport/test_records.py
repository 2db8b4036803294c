import orjson
import pytest

from epical.transport.records import json_lines

AWKWARD = [{"id": ",\n,"}, {"event": {"list": [{"id": 1}, {"id": 2}]}}, {}]


@pytest.mark.parametrize("count", range(len(AWKWARD) + 1))
def test_each_record_is_one_line(count):
    assert json_lines(AWKWARD[:count]) == b"".join(orjson.dumps(each) + b"\n" for each in AWKWARD[:count])
