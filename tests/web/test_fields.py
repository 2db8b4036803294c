"""Everyone sees their own oracle's fields, and no more."""

import json

from tests.support.commands import eventually

ORACLES = """
[[oracles]]
kind = "human"
name = "billing"
fields = ["subject", "user.plan"]

[[oracles]]
kind = "human"
name = "specialist"
"""
EVENT = {"text": "overdraft", "subject": "invoice", "user": {"plan": "pro", "email": "hidden"}}
SEEN = {"human": {"text": "overdraft"}, "billing": {"subject": "invoice", "user": {"plan": "pro"}}}


def test_items_the_shelf_and_search_show_each_person_their_own_fields(start):
    service = start(oracle='fields = ["text"]', tables=ORACLES)
    service.send([{"id": "e0", **EVENT}])
    seen = SEEN | {"specialist": EVENT}
    people = {oracle: service.hire(oracle, decides=True, oracles=[oracle]) for oracle in seen}
    for oracle, person in people.items():
        (item,) = eventually(lambda: person.call(f"oracles/{oracle}/lease", count=1)["items"])  # noqa: B023
        assert item["fields"] == seen[oracle]
        person.call(f"oracles/{oracle}/answer", item_id=item["id"], label=None)

    people["both"] = service.hire("both", decides=True, oracles=list(SEEN))
    people["none"] = service.hire("none", decides=True, oracles=["removed"])
    seen |= {"both": SEEN["human"] | SEEN["billing"], "none": {}}
    for name, person in people.items():
        (group,), (found,) = person.call("groups")["groups"], person.call("events")
        assert group["events"][0]["fields"] == found["fields"] == seen[name]
        for word in ("overdraft", "invoice", "hidden"):
            may_see = word in json.dumps(seen[name])
            assert (word in json.dumps([group, found])) == may_see
            assert bool(person.call(f"events?text={word}")) == may_see
