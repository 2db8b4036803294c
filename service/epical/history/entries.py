"""Turns what the core has published or been told into rows of the history."""

from collections.abc import Iterator

from epical.engine.answers.log import LogEntry
from epical.engine.engine import Engine
from epical.engine.labels.recent import Publication
from epical.engine.messages import Correction, Input
from epical.engine.queries.cases import Case
from epical.history.tables import GivenAnswer, Revision
from epical.label_space import key_of
from oracle_adapters import Answer


def revision_of(publication: Publication, now: float, abstainer: GivenAnswer | None) -> Revision:
    event, record, answer = publication
    if answer:
        return _answered(event.id, record["revision"], answer, now)
    label, source, reason = key_of(record["label"]), record["source"], record.get("reason")
    if reason == "awaiting_answer":  # Looking up an open question must not give away the model's answer.
        return Revision(event.id, record["revision"], None, source, reason, None, now)
    revision = Revision(event.id, record["revision"], label, source, reason, record["confidence"], now)
    if abstainer and source == "abstained":
        return revision._replace(oracle=abstainer.oracle, person=abstainer.person, how="answer")
    return revision._replace(oracle=record["oracle"], how="answer") if "oracle" in record else revision


def restored_revisions(case: Case, engine: Engine, now: float, *, with_past: bool) -> Iterator[Revision]:
    """As much as the state knows: the answers that no longer stand, and then the newest record."""
    assert case.source
    if with_past:
        for entry in engine.learner.log.entries.of_event(case.event_id):
            if not case.answer or entry.serial != case.answer.serial:
                yield _answered(case.event_id, None, entry, entry.at)
    leader = case if case.leader is None else engine.book[case.leader]
    if leader.answer:
        yield _answered(case.event_id, case.revision, leader.answer, leader.answer.at)
    else:
        label = None if case.reason == "awaiting_answer" else case.label
        at = leader.queries[-1].asked_at if leader.queries else now
        yield Revision(case.event_id, case.revision, label, case.source, case.reason, None, at)


def restored_answers(case: Case, engine: Engine) -> Iterator[GivenAnswer]:
    """Those in the log that were not undone. It holds no "I don't know"."""
    standing = {query.id: query.label for query in case.queries}
    for entry in engine.learner.log.entries.of_event(case.event_id):
        is_own = entry.case == case.number and not entry.decision_id
        if entry.by and is_own and standing.get(entry.query_id or "", entry.label) == entry.label:
            about = case.event_id, case.digest, entry.query_id or ""
            yield GivenAnswer(*about, entry.by, entry.oracle, entry.label, entry.at)


def answer_in(given: Input, engine: Engine, now: float) -> GivenAnswer | None:
    """Answers are taken as they come, since a second opinion may leave no record and no entry in the log."""
    if isinstance(given, Answer) and given.by and (found := engine.book.with_query_id(given.query_id)):
        case, query = found
        return GivenAnswer(case.event_id, case.digest, query.id, given.by, query.oracle, query.label, now)
    if isinstance(given, Correction) and (kept := engine.book.current(given.event_id)) and kept.answer:
        if kept.answer.at < now:  # It was sent twice, and the core has kept the first.
            return None
        return GivenAnswer(
            kept.event_id, kept.digest, "", given.by, kept.answer.oracle, key_of(given.label), now
        )
    return None


def _answered(event_id: str, revision: int | None, answer: LogEntry, at: float) -> Revision:
    how = answer.origin if answer.event_id == event_id else "copy"
    return Revision(
        event_id, revision, answer.label, "queried", None, None, at, answer.oracle, answer.by, how
    )
