// A stream's proofs: which labels they cover, which still wait, and why one has failed or cannot go on.

import { counted, h, moment, number, percent, table } from "./dom.js";

const LISTED_PROOFS = 10;
export const VERDICTS = { confirmed: "good", unproven: "unsure", violated: "bad" };
const CAUSES = {
  noise: "people disagree too often for this target",
  abstentions: "too many of the events drawn for it got no label",
  budget: "the budget is spent",
  no_answers: "the reference oracle has stopped giving labels",
  events_gone: "its labels needed mending, and their events could not be read again",
  too_many_mistakes: "its audits found too many mistakes",
};

export const waitInWords = (obstacle) => `A proof cannot go on for now: ${CAUSES[obstacle]}.`;
export const failureInWords = ({ number, obstacle }) =>
  `Proof ${number} did not confirm the target${obstacle ? `: ${CAUSES[obstacle]}` : ""}.`;

export function proofsCard({ period, proofs }) {
  const listed = proofs.slice(-LISTED_PROOFS).reverse();
  const row = (proof) => [
    [`${proof.number} `, h("span.quiet", moment(proof.ended_at))],
    number(proof.events),
    number(proof.audits),
    percent(proof.bound),
    h(`span.tag.${VERDICTS[proof.verdict]}`, proof.verdict),
  ];
  const remarks = (proof) => [
    proof.verdict !== "confirmed" && h("p.bad", failureInWords(proof)),
    proof.mends > 0 && h("p.quiet", `The labels of proof ${proof.number} were mended before it ended.`),
  ];
  return h(
    "section.card.sheet.proofs",
    h("h2", "Proofs"),
    period.proved > 0 &&
      h("p", `Of the ${counted(period.proved, "label")} proved so far, at most ${percent(period.proved_bound)} are wrong.`),
    h("p", waitingInWords(period)),
    listed.length > 0 && table(["Proof", "Labels", "Audits", "Wrong, at most", "Verdict"], listed.map(row)),
    listed.map(remarks),
  );
}

function waitingInWords({ phase, unproved, due_at }) {
  const waiting = `Still to be proved: ${counted(unproved, "label")}.`;
  if (phase === "proving") return `${waiting} A proof is under way, and asks about a random sample.`;
  if (phase === "mending") return `${waiting} Too many may be wrong, so they are being mended first.`;
  if (!unproved) return "No label is waiting for a proof.";
  if (due_at === null) return `${waiting} They are too few to be worth a proof yet.`;
  return `${waiting} Their proof begins by ${moment(due_at)}, or sooner if the stream pauses or grows.`;
}
