"""A task's labels: which there are, what an answer means, and the number of each."""

from collections.abc import Mapping
from functools import cached_property, lru_cache
from types import MappingProxyType

import numpy as np

from epical.label_space.coding import Coding, OneHot
from epical.label_space.keys import key_of, names_in, renamed
from epical.label_space.multi_hot import MultiHot
from epical.label_space.tree import kinship
from oracle_adapters import Form, Label, Question
from oracle_adapters.label_reader import LabelReader

_REMEMBERED = 4096


class LabelSpace:
    """
    >>> labels = LabelSpace(Form([Question("", "", ("cash", "other"))]), {"money": "cash", "spam": ""})
    >>> [labels.parse(given) for given in ("Other ", "money", "spam")], labels.number("other"), labels[0]
    (['other', 'cash', None], 1, 'cash')
    """

    def __init__(self, form: Form, renames: Mapping[str, str] = MappingProxyType({})):
        """`renames` lead from earlier flat names to present ones, or for a dropped label to none."""
        self.form, self.names = form, form.names
        self.columns = {name: column for column, name in enumerate(self.names)}
        questions = [(len(each.labels), each.multiple) for each in form.questions]
        self.coding: Coding = (
            OneHot(len(self.names), kinship(self.names)) if form.is_single else MultiHot(questions)
        )
        # A name that is still in use may be the old label or the new one.
        self.former_names = {old: new for old, new in renames.items() if old not in self.columns}
        self._reader = LabelReader(form, self.former_names)
        self.find = lru_cache(_REMEMBERED)(self._find)
        """The number of a key, or None if it is no label of this task."""
        self._key = lru_cache(_REMEMBERED)(self._make_key)

    def __contains__(self, key: str) -> bool:
        return self.find(key) is not None

    def __getitem__(self, number: int) -> str:
        """Its key."""
        return self._key(number)

    def number(self, key: str) -> int:
        if (number := self.find(key)) is None:
            raise KeyError(key)
        return number

    @cached_property
    def blind_confidence(self) -> float:
        """That of a model which knows nothing."""
        nothing = self.coding.probabilities(np.zeros((1, len(self.names))))
        return float(self.coding.decide(nothing)[1][0])

    @property
    def max_key_length(self) -> int:
        def longest(question: Question) -> int:
            lengths = [len(name) + len('"",') for name in question.labels]
            return len(question.name) + len('{"":[]}') + (sum if question.multiple else max)(lengths)

        return sum(map(longest, self.form.questions))

    def present(self, key: str) -> str | None:
        """The same label under its present names, if the task still has it."""
        return now if (now := renamed(key, self.former_names)) in self else None

    def parse(self, given: object) -> str | None:
        """The key of what an answer means. Its query may have been put before a label was renamed."""
        try:
            return key_of(self._reader.read(given))
        except ValueError:
            return None

    def error_of(self, label: Label, reference: Label) -> float:
        return self.coding.error(self.number(key_of(label)), self.number(key_of(reference)))

    def _find(self, key: str) -> int | None:
        names = names_in(key) if key else []
        if not (self.columns.keys() >= {*names} and key == key_of(self.form.label_of(names))):
            return None
        return self.coding.number(map(self.columns.__getitem__, names))

    def _make_key(self, number: int) -> str:
        label = self.form.label_of(map(self.names.__getitem__, self.coding.columns_of(number)))
        assert label is not None
        return key_of(label)
