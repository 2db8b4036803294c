"""When the stream changed, as far as the audits behind a drift alarm can tell."""

from service.engine.answers.log import AnswerLog
from service.engine.messages import Moment
from service.engine.queries.casebook import Casebook
from service.parameters import RELABEL


def change_point(log: AnswerLog, book: Casebook, calm_serial: int) -> Moment:
    """The first mistake that was found is not the first that was made. So this goes back from it by twice as
    many audits as it has since taken to find one. It goes by when the events came, since answers may lag."""
    first = log.place_of(calm_serial)

    def checks(start: int) -> list[tuple[Moment, bool]]:
        cases = (book.by_number[entry.case] for entry in log.in_force[max(0, start) :])
        return [
            (case.came, case.prediction.answer != case.prediction.label)
            for case in cases
            if case.prediction and case.prediction.is_check
        ]

    suspicious = checks(first)
    mistakes = [came for came, is_wrong in suspicious if is_wrong]
    if not mistakes:
        return Moment()
    earliest, gap = min(mistakes), max(RELABEL.min_audits_back, round(2 * len(suspicious) / len(mistakes)))
    before = sorted(came for came, _ in checks(first - RELABEL.answers_before_drift) if came < earliest)
    return before[-gap] if len(before) >= gap else Moment()
