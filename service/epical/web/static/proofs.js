// A stream's proofs: which labels they cover, which still wait, and why one has failed or cannot go on.

import { counted, h, moment, number, table } from "./dom.js";
import { VERDICTS, atMost } from "./wording.js";

const LISTED_PROOFS = 10;
const CAUSES = {
  noise: "people disagree too often for this target",
  abstentions: "too many of its spot checks ended in “I don't know”",
  budget: "the budget is spent",
  no_answers: "the answers have stopped coming",
  events_gone: "its labels needed correcting, and their events could not be read again",
  too_many_mistakes: "its spot checks found too many mistakes",
};

export const verdictTag = (verdict) => h(`span.tag.${VERDICTS[verdict][0]}`, VERDICTS[verdict][1]);
export const waitInWords = (obstacle) => `A proof cannot go on for now: ${CAUSES[obstacle]}.`;
export const failureInWords = ({ number, obstacle }) =>
  `Proof ${number} did not reach the target${obstacle ? `: ${CAUSES[obstacle]}` : ""}.`;

export function proofsCard({ period, proofs }) {
  const listed = proofs.slice(-LISTED_PROOFS).reverse();
  const row = (proof) => [
    [`${proof.number} `, h("time.quiet", moment(proof.ended_at))],
    number(proof.events),
    number(proof.audits),
    atMost(proof.bound),
    verdictTag(proof.verdict),
  ];
  const remarks = (proof) => [
    proof.verdict !== "confirmed" && h("p.bad", failureInWords(proof)),
    proof.mends > 0 &&
      h("p.quiet", `The model went over the labels of proof ${proof.number} again before it ended.`),
  ];
  return h(
    "section.card.sheet.proofs",
    h("h2", "Proofs"),
    period.proved > 0 &&
      h(
        "p",
        `Of the ${counted(period.proved, "label")} proved so far, at most ${atMost(period.proved_bound)} are wrong.`,
      ),
    h("p", waitingInWords(period)),
    listed.length > 0 &&
      table(["Proof", "Labels", "Spot checks", "Wrong, at most", "Target"], listed.map(row)),
    listed.map(remarks),
  );
}

function waitingInWords({ phase, unproved, due_at }) {
  const waiting = `Still to be proved: ${counted(unproved, "label")}.`;
  if (phase === "proving") return `${waiting} A proof is under way, and asks about a random sample.`;
  if (phase === "mending")
    return `${waiting} Too many may be wrong, so the model is going over them again first.`;
  if (!unproved) return "No label is waiting for a proof.";
  if (due_at === null) return `${waiting} They are too few to be worth a proof yet.`;
  return `${waiting} Their proof begins by ${moment(due_at)}, or sooner if events pause or pile up.`;
}
