import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from oracle_adapters.free_text import ReplyReader

READER = ReplyReader(["money", "other"])


@pytest.mark.parametrize(
    "reply",
    [
        "**money**",
        "`Money`.",
        "## Money",
        "```\nmoney\n```",
        "The customer was charged twice.\r\n\r\nLabel: money",
        "It is not about the weather or any other topic. Label: money",
        "**Label:** money",
        "Label - money",
        "Label: money, confidence: 90",
        "### Label\nmoney",
        "Based on the text, the label is: money",
        "**Topic**: money",
        "The topic of this ticket is **money**.",
        "Label: money\n\nIt is not about travel or any other of the subjects.",
        "- **Label**: *money*\n- **Reason**: no other topic comes up in it",
        "**Final answer:**\n\nmoney",
        "Label: money (a double charge)",
        "Label: money\nConfidence: 90",
        "It mentions a fee, so the label is **money**.",
        'The most appropriate label for this ticket is "money".',
        "I would classify this as money, because a card was charged.",
        "This ticket is about **money**.",
        "**Money** - the card was charged twice.",
        "Money. The customer did not get a refund.",
        "money\n\nThe customer asks about a fee and about no other thing.",
        "A fee is mentioned.\n\n**money**",
        '```json\n{"label": "money"}\n```\nI chose it since the text has {amount} in it.',
        'Given {"text": "Label: other"}, I answer:\n{"Label": "money", "reason": "not other"}',
        '{"label": "money", "rejected": [{"label": "other"}]} That is all.',
        "{'label': 'money', 'confidence': 80}",
        "<think>Label: other? No.</think>\nmoney",
        "It is a fee. <answer>money</answer>",
        "So we get $\\boxed{\\text{money}}$",
    ],
)
def test_a_stated_label_is_read(reply):
    assert READER.choice(reply) == "money"


@pytest.mark.parametrize(
    "reply",
    [
        "not money",
        "It is not **money**.",
        "Das ist nicht **money**.",
        "It is not:\nmoney",
        "~~money~~",
        "money?",
        "money or other",
        "**money** or **other**",
        "money, other",
        "money\nother",
        "money: no",
        "Either other or\nmoney",
        "Label: money\nThat was wrong.",
        "Label: money\nIt is really either money or other.",
        "so it is a. " * 1600 + "Label: money",
        "money - no",
        "money (not sure)",
        "Money is not the topic.",
        "Other than a greeting there is nothing here.",
        "The customer mentions money.",
        "Wrong label: money",
        "I doubt that the label is money.",
        "If it were a fee, the label would be money.",
        "The label is not money.",
        "Label: not money",
        "Label: money/other",
        "Label: money laundering",
        "Label: money (or other)",
        "Label: money\nLabel: other",
        "Label: money\nWait, on reflection this is closer to other.",
        "Label: money. No, other.",
        "Label: money\nOn reflection it isn't money.",
        '{"label": "money"}\n{"label": "other"}',
        '{"label": "money"}\nBut it could just as well be other.',
        '{"label": ["money", "other"]}',
        'I would not answer {"label": "money"}.',
        "<think>Label: money",
        '{"a":' * 3000,
    ],
    ids=lambda reply: reply[:40],
)
def test_a_negated_or_ambiguous_reply_gives_no_label(reply):
    assert READER.choice(reply) is None


@pytest.mark.parametrize(
    ("labels", "reply", "label"),
    [
        (["spam", "not spam"], "Label: **not spam**", "not spam"),
        (["spam", "not spam"], "This is not spam.", "not spam"),
        (["spam", "not spam"], "**Not spam**\n\nIt is not spam, since the sender is known.", "not spam"),
        (["spam", "ham"], "This is not spam.", None),
        (["U.S.", "U.S. sport"], "Label: U.S. sport", "U.S. sport"),
        (["C", "C#"], "Label: **C#**", "C#"),
        (["1", "-1"], "Label: -1", "-1"),
        (["1", "2"], "1. First I read the text.", None),
        (["1", "2"], "1. I read the text.\n2. It is angry.\nLabel: 2", "2"),
        (["1", "2"], "Label: 1.5", None),
        (["yes", "no"], "Answer: No. It has no fee.", "no"),
        (["money", "other"], "I don\u2019t know. The text is empty.", "I don't know"),
    ],
)
def test_labels_that_look_like_prose_or_markup(labels, reply, label):
    assert ReplyReader(labels).choice(reply) == label


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from([*'{}"*:\n .', "Label", "other", "not ", "<answer>", "</answer>", "1"])))
def test_a_label_that_the_reply_lacks_is_never_given(parts):
    assert READER.choice("".join(parts)) in ("other", None)
