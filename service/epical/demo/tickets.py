"""An endless stream of generated support tickets. None comes from a real customer."""

import re
from collections.abc import Iterator
from itertools import count
from random import Random
from typing import Any

from epical.demo import phrases

LABELS = ["billing", "technical", "account", "shipping"]
QUESTION = "Which team should take this ticket?"
GUIDELINES = """Billing: charges, refunds and invoices.
Technical: crashes, errors and integrations.
Account: signing in, members and permissions.
Shipping: deliveries and returns."""
TEXT_FIELDS = ["subject", "body"]

AMBIGUOUS_GROUP = "gift_vouchers"
AMBIGUOUS_SHARE = 0.08
AMBIGUOUS_AFTER_EVENTS = 1500

_TOPICS = phrases.TOPICS | {AMBIGUOUS_GROUP: phrases.AMBIGUOUS}
_WEIGHTS = [topic.weight for topic in _TOPICS.values()]

_TYPO_SHARE = 0.03
_MISFILED_SHARE = 0.004


def tickets(seed: int = 0) -> Iterator[dict[str, Any]]:
    """`truth` is the right label and `group` the topic. Both are for a simulated oracle alone."""
    random = Random(seed)
    for number in count(1):
        is_ambiguous = number > AMBIGUOUS_AFTER_EVENTS and random.random() < AMBIGUOUS_SHARE
        group = AMBIGUOUS_GROUP if is_ambiguous else random.choices(list(_TOPICS), _WEIGHTS)[0]
        topic = _TOPICS[group]
        # Customers sometimes write about one thing and need another, so no model is ever perfect.
        is_misfiled = not is_ambiguous and random.random() < _MISFILED_SHARE
        yield {
            "id": f"t-{number}",
            "subject": _fill(topic.subjects if random.random() < 0.6 else phrases.PLAIN_SUBJECTS, random),
            "body": _body(topic, random),
            "channel": random.choices(["email", "chat", "form"], [5, 3, 2])[0],
            "plan": random.choices(
                ["free", "team", "business"], [1 if topic.label == "billing" else 4, 4, 2]
            )[0],
            "earlier_tickets": int(random.expovariate(0.6)),
            "truth": random.choice(LABELS) if is_misfiled else topic.label,
            "group": group,
        }


def _body(topic: phrases.Topic, random: Random) -> str:
    points = random.sample(topic.sentences.split("|"), random.choice([1, 1, 2]))
    parts = [phrases.OPENINGS] * (random.random() < 0.5) + points
    parts += [phrases.ASIDES] * (random.random() < 0.3) + [phrases.CLOSINGS] * (random.random() < 0.5)
    words = " ".join(_fill(part, random) for part in parts).split()
    text = " ".join(_mistyped(word, random) if random.random() < _TYPO_SHARE else word for word in words)
    return text.lower() if random.random() < 0.15 else text


def _fill(alternatives: str, random: Random) -> str:
    chosen = random.choice(alternatives.split("|"))
    return re.sub(r"\{(\w+)\}", lambda slot: _fill(phrases.SLOTS[slot[1]], random), chosen)


def _mistyped(word: str, random: Random) -> str:
    if len(word) < 4 or not word.isalpha():
        return word
    at = random.randrange(1, len(word) - 1)
    swapped, dropped = word[at + 1] + word[at], word[at + 1]
    return word[:at] + random.choice([swapped, dropped]) + word[at + 2 :]
