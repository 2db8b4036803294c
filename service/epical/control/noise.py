"""The oracle's own noise, from asking again when it contradicts a confident model.

If the second answer sides with the model, the first was a slip. Slips happen on noise (1 - noise)
of such answers whether the model is right or wrong, so agreements need no second question.
"""

from dataclasses import dataclass

from epical.parameters import NOISE


@dataclass(slots=True)
class Noise:
    answers: float = 0.0
    contradictions: float = 0.0
    repeats: float = 0.0
    slips: float = 0.0

    @property
    def slip_share(self) -> float:
        """The chance that a contradiction is the oracle's slip and not the model's mistake."""
        return self.slips / (self.repeats + 1)

    @property
    def estimate(self) -> float:
        slip_rate = min(0.25, self.slip_share * self.contradictions / max(self.answers, 1))
        return float(0.5 - (0.25 - slip_rate) ** 0.5)

    @property
    def convincing_estimate(self) -> float:
        """0 until there have been enough slips."""
        return self.estimate if self.slips >= NOISE.convincing_slips else 0.0

    @property
    def repeat_probability(self) -> float:
        """An oracle that has long stood by its answers is asked twice less often."""
        return min(1.0, max(NOISE.min_repeat_probability, 5 * (self.slips + 1) / (self.repeats + 1)))

    def exceeds(self, target: float) -> bool:
        return self.convincing_estimate > target

    def add_answer(self, contradicts: bool) -> None:
        kept = 1 - 1 / NOISE.memory_answers
        self.answers = self.answers * kept + 1
        self.contradictions = self.contradictions * kept + contradicts
        self.repeats *= kept
        self.slips *= kept

    def add_repeat(self, slipped: bool) -> None:
        self.repeats += 1
        self.slips += slipped
