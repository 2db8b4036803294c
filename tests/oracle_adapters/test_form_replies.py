import pytest

from oracle_adapters import Form, Question
from oracle_adapters.form_replies import FormReplies, UnreadableReplyError
from tests.support.oracles import QUESTIONS, TAGS

BOTH = {"Topic": ["cards", "fees"], "urgent": "no"}


@pytest.mark.parametrize(
    ("form", "reply", "label"),
    [
        (
            TAGS,
            '<think>{"label": ["loans"]}</think>```json\n{"label": ["Fees", "cards"]}\n```',
            BOTH["Topic"],
        ),
        (TAGS, "It is about a card.\n**Tags:** cards, fees", BOTH["Topic"]),
        (TAGS, "fees; cards", BOTH["Topic"]),
        (TAGS, {"fees", "cards"}, BOTH["Topic"]),
        (TAGS, '{"label": [], "confidence": "90"}', []),
        (TAGS, '{"label": ["cards", "I don\'t know"]}', None),
        (TAGS, "I don't know.", None),
        (QUESTIONS, '{"label": {"Topic": ["fees", "cards"], "urgent": false}}', BOTH),
        (QUESTIONS, 'Here: {"topic": "cards; fees", "urgent": "No"}', BOTH),
        (QUESTIONS, {"Topic": [], "urgent": True}, {"Topic": [], "urgent": "yes"}),
        (QUESTIONS, '{"label": {"Topic": ["fees"], "urgent": "I don\'t know"}}', None),
        (QUESTIONS, "I don't know", None),
        (Form([Question("label", "?", ("a", "b"))]), '{"label": {"label": "a"}}', {"label": "a"}),
    ],
)
def test_what_a_reply_says(form, reply, label):
    assert FormReplies(form).read(reply) == label


@pytest.mark.parametrize(
    ("form", "reply"),
    [
        (TAGS, ""),
        (TAGS, '{"label": null}'),
        (TAGS, '{"label": ["cards", "wheat"]}'),
        (TAGS, '{"label": ["cards"]} No, wait: {"label": ["fees"]}'),
        (TAGS, "Tags: cards\nTags: fees"),
        (TAGS, "It is not about cards"),
        (QUESTIONS, '{"label": {"urgent": "no"}}'),
        (QUESTIONS, '{"label": {"Topic": [], "urgent": ["yes", "no"]}}'),
        (QUESTIONS, "yes"),
    ],
)
def test_a_reply_that_is_partial_or_in_two_minds_says_nothing(form, reply):
    with pytest.raises(UnreadableReplyError):
        FormReplies(form).read(reply)
