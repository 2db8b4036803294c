"""Small helpers for testing an adapter under `conformance.Host`."""

from dataclasses import replace

from oracle_adapters import Form, Image, ImageError, Query, Question
from oracle_adapters.desk import Empty
from oracle_adapters.registry import settings_class

LABELS = ("money", "other")
TAGS = Form([Question("", "Which topics?", ("cards", "fees", "loans"), multiple=True)])
QUESTIONS = Form(
    [replace(TAGS.questions[0], name="Topic"), Question("urgent", "Is it urgent?", ("yes", "no"))]
)


class Photo(Image):
    """Its bytes are its name, and `lost.jpg` is gone."""

    identity = ""

    def jpeg(self, size):
        if self == "lost.jpg":
            raise ImageError("lost.jpg is gone")
        return self.encode() * 10_000


def table(kind, **keys):
    return settings_class(kind).model_validate({"kind": kind, **keys})


def queries(count, first=0, truth="money"):
    numbers = range(first, first + count)
    return [Query(f"q{n}", f"e{n}", "oracle", {"text": f"event {n}", "truth": truth}) for n in numbers]


def labels_of(host):
    return [(reply.query_id, reply.label) for reply in host.replies]


def work_until_empty(desk, person, vote=lambda fields: fields["truth"]):
    """The fields of each item that they answered, and what the desk then told them."""
    seen = []
    while not isinstance(items := desk.lease(person, 1), Empty):
        desk.answer(person, items[0].id, vote(items[0].fields))
        seen.append(items[0].fields)
    return seen, items


class Clock:
    def __init__(self):
        self.now = 0.0

    def __call__(self):
        return self.now
