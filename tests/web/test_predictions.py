from tests.support.commands import eventually
from tests.support.labelling import PageService

TABLES = "[learner]\nmellowness = 0.1"
TEXTS = {"the card fee": "money", "rain and sun": "other"}


def test_the_model_labels_what_is_posted_and_keeps_nothing(tmp_path):
    with PageService(tmp_path, tables=TABLES) as service:
        service.ask(*TEXTS)
        person, labeller = service.hire("lead", decides=True), service.hire("helpdesk")
        body = {"events": [{"id": "a", "text": "card fee"}, {"id": ["b"]}, {"text": "sun and rain"}]}
        assert person.post("predictions", json=body).status_code == 409
        for _ in TEXTS:
            (item,) = eventually(person.lease)
            person.answer(item, TEXTS[item["fields"]["text"]])

        first, rejected, last = person.call("predictions", **body)
        assert [(each["id"], each["label"]) for each in (first, last)] == [("a", "money"), ("3", "other")]
        assert list(first) == ["id", "label", "confidence"]
        assert (rejected["label"], "'id' must be a string" in rejected["reason"]) == (None, True)
        assert (person.call("overview")["events"], set(service.current())) == (2, {"e0", "e1"})
        assert labeller.post("predictions", json=body).status_code == 403, "it would show them the guess"
        assert person.post("predictions", json={"events": [{}] * 1001}).status_code == 422
