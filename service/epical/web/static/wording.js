// How the figures of a run are put into words, for a reader who has not opened the manual.

import { counted, number, percent } from "./dom.js";

const SMALLEST_SHARE = 0.001;

export const SOURCES = [
  ["imputed", "Labelled by the model"],
  ["queried", "Labelled by an answer"],
  ["abstained", "Nobody knew"],
  ["provisional", "Only a guess so far"],
];

export const VERDICTS = {
  confirmed: ["good", "target met"],
  unproven: ["unsure", "not enough for the target"],
  violated: ["bad", "target missed"],
};

export const OBSTACLES = {
  noise: "People disagree too often for this target. Epical proves the lowest error that it can.",
  abstentions: "The target cannot be proved: too many of its spot checks ended in “I don't know”.",
  budget: "The budget is spent, and the target is not proved.",
  no_answers: "The answers have stopped coming, and the target is not proved.",
};

export const roughly = (count) => number(Number(count.toPrecision(2)));

/** For an estimate, which is never precise enough for a tiny figure or for zero. */
export const about = (share) => (share < SMALLEST_SHARE ? "almost none" : `about ${percent(share)}`);

/** Rounded up, so that a limit just over the target never reads as the target itself. */
export const atMost = (share) => percent(Math.ceil(share / SMALLEST_SHARE - 1e-6) * SMALLEST_SHARE);

export const capitalised = (words) => words[0].toUpperCase() + words.slice(1);

export const isPartlyProved = ({ error, period }) =>
  error.verdict === "confirmed" && period?.proved > 0 && period.unproved > 0;

/** The labels that the verdict speaks of, and the most of them that are wrong. */
export const provedPart = ({ error, period }) =>
  isPartlyProved({ error, period }) ? { labels: period.proved, bound: period.proved_bound } : error;

export function errorInWords(run) {
  const { estimate, verdict, labels: all } = run.error;
  const { labels, bound } = provedPart(run);
  const scope = labels === all ? "" : ` of the ${number(labels)} whose proof has ended`;
  return [
    `Nobody checked ${counted(all, "label")}.`,
    estimate !== null && `Estimated: ${about(estimate)} of them are wrong.`,
    bound < 1 ? `Proved: at most ${atMost(bound)}${scope} are wrong.` : "Nothing is proved about them.",
    {
      confirmed: "That meets the target.",
      unproven: "The target is not proved.",
      violated: "The target is missed.",
    }[verdict],
  ]
    .filter(Boolean)
    .join(" ");
}
