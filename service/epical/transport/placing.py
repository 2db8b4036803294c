"""Gives the rows of a new input their ids: those of the events that they edit, or ids of their own."""

import logging
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from tempfile import TemporaryFile

from epical.errors import UsageError
from epical.events.repeated_ids import Parts
from epical.events.table import Row
from epical.features.reader import EventReader
from epical.transport.comparison import MIN_PAIRS, Comparer, Comparison, Memory, Relation
from epical.transport.file_position import InputFile, Position, RowIds, StoredRowIds
from epical.transport.listing import Listing

_FEW_EDITS = 0.01

log = logging.getLogger(__name__)


class UnclearInputError(UsageError):
    """The input may be an edit or unrelated, and a wrong guess would cost labels or answers."""


@dataclass(frozen=True, slots=True)
class Placer:
    reader: EventReader
    parts: Parts
    recall: Callable[[], AbstractContextManager[Memory]]
    takes_new_input: bool
    stated: Relation | None
    """What the user says of the input."""

    def place(self, blocks: Iterable[Sequence[Row]], position: Position, stored_ids: StoredRowIds) -> RowIds:
        """Of the position's last input. Set its namespace, and return the ids that its rows take over."""
        *earlier, new = position.inputs
        # Of inputs that fit equally well, the one at the same path counts, and then the newest.
        earlier.reverse()
        earlier.sort(key=lambda each: each.path != new.path)
        with TemporaryFile() as file, self.recall() as memory:
            listing = Listing(blocks, self.reader, file)
            comparer, new.rows_compared = Comparer(listing, memory, self.parts), listing.last_row
            by_ids = {name: comparer.by_ids(name) for name in {"", *(each.namespace for each in earlier)}}

            def by_content(old: InputFile) -> Comparison:
                return comparer.by_content(_events_of(old, stored_ids, memory) if listing.numbers else {})

            has_ids = len(listing.ids) >= len(listing.numbers)
            found = ((by_ids[each.namespace] if has_ids else by_content(each), each) for each in earlier)
            best, old = max(found, key=lambda each: _fit(each[0]))
            # An export that goes on where the last one ended may bring a few edits along.
            has_few = _are_few(by_ids[""], listing) and not (position.numbers.last or self.stated is not None)
            if self.stated is not None:
                relation = self.stated
            elif has_ids and has_few and best.relation is Relation.UNCLEAR and _are_few(best, listing):
                relation = Relation.UNRELATED
            else:
                relation = best.relation
            name = old.path or "an earlier input"
            if relation is Relation.UNCLEAR:
                raise UnclearInputError(_doubt(best, name, listing, has_ids=has_ids))
            if relation is Relation.EDIT:
                log.info("The input is taken as an edit of %s.", name)
                new.is_edit, new.namespace = True, old.namespace if best.pairs else ""
                same = (each for each in earlier if each.namespace == new.namespace)
                pairs = (max(map(by_content, same), key=_fit, default=_NONE) if has_ids else best).pairs
                ids = {place: event_id for event_id, place in pairs.items()}
                return {number: ids[place] for number, place in listing.numbers.items() if place in ids}
        if by_ids[""].pairs and not has_few:
            new.namespace = new.prefix.removesuffix("-") + ":"
            log.info("The input has the ids of unrelated rows, so its own begin with %s", new.namespace)
        return {}

    def check_growth(self, blocks: Iterable[Sequence[Row]], grown: InputFile) -> None:
        """Refuse the rows that an input has gained, if its ids have run into those of another."""
        gained = ([row for row in rows if int(row.origin) > grown.rows_compared] for rows in blocks)
        with TemporaryFile() as file:
            listing = Listing(gained, self.reader, file)
            grown.rows_compared = max(grown.rows_compared, listing.last_row)
            if not listing.ids or self.stated is Relation.EDIT:
                return
            with self.recall() as memory:
                found = Comparer(listing, memory, self.parts).by_ids(grown.namespace)
        if found.pairs and found.relation is not Relation.EDIT and not _are_few(found, listing):
            raise UnclearInputError(
                f"{len(found.pairs):,} of the rows that the input has gained have the ids of earlier rows. "
                "Nothing was changed. If they are edits of those, add --edited. "
                "If not, give the new rows as an input of their own, with --unrelated."
            )


_NONE = Comparison(Relation.UNRELATED, 0, {})


def _events_of(old: InputFile, stored_ids: StoredRowIds, memory: Memory) -> dict[str, int | None]:
    """Those of its rows that came without an id, in their order."""
    inherited = stored_ids(old.prefix)
    prefixes = dict.fromkeys([old.prefix, ""] if old.is_first else [old.prefix])
    numbers = range(1, old.rows_met + 1)
    return memory.digests(
        [inherited.get(number) or f"{each}{number}" for number in numbers for each in prefixes]
    )


def _fit(comparison: Comparison) -> tuple[Relation, int, bool]:
    """What unrelated files have in common is chance."""
    relation, unchanged, pairs = comparison
    return relation, unchanged if relation else 0, bool(pairs)


def _are_few(comparison: Comparison, listing: Listing) -> bool:
    return len(comparison.pairs) < MIN_PAIRS and len(comparison.pairs) <= _FEW_EDITS * len(listing.digests)


def _doubt(best: Comparison, name: str, listing: Listing, *, has_ids: bool) -> str:
    found = (
        f"{len(best.pairs):,} of its ids are known, about {best.unchanged:,} with the same content"
        if has_ids
        else f"{best.unchanged:,} of its {len(listing.digests):,} rows are the same"
    )
    return (
        f"it is unclear whether the input is an edit of {name}: {found}. Nothing was changed. "
        "If it is, add --edited, and its rows replace those. If not, add --unrelated, and both are kept."
    )
