// Whether the labels can be trusted: the error of the whole run and of the recent events, apart, and each label's share.

import { entries } from "./api.js";
import { counted, h, number, percent, table } from "./dom.js";
import { plot } from "./plot.js";
import { VERDICTS, failureInWords, waitInWords } from "./proofs.js";

/** The recent audits are few, so an estimate under so many times the target may well be chance. */
const WORRYING_FACTOR = 2;
const PHASES = {
  learning: "The model is still learning. It labels the rest of the file once the target is proved.",
  proving: "The model has learned enough. Answers about random rows are now proving the target.",
  publishing: "The labels are being written.",
};
export const OBSTACLES = {
  noise: "People disagree too often for this target. Epical proves the lowest bound that it can.",
  abstentions: "The target cannot be proved: too many of the rows drawn for it got no label.",
  budget: "The budget is spent, and the target is not proved.",
  no_answers: "The reference oracle has stopped giving labels, and the target is not proved.",
};

export function trustCard(overview) {
  const { error, reference_oracle, uncovered, pool } = overview;
  const [tone, headline] = judge(overview);
  return h(
    pool ? "section.card.trust.pool" : "section.card.trust",
    h(
      "header",
      h(`h2.${tone}`, headline),
      h(
        "p.quiet",
        `A label is wrong if the oracle “${reference_oracle}” would give another. Audits check the labels that came from elsewhere.`,
        uncovered > 0 &&
          ` ${counted(uncovered, "earlier label")} cannot be judged, as the task has changed since.`,
      ),
      overview.slips.rate > 0 && h("p.quiet", slipsInWords(overview.slips)),
    ),
    isPartlyProved(overview)
      ? span("Whole run", { ...error, bound: overview.period.proved_bound }, "confirmed so far", " of those proved")
      : span("Whole run", error, error.verdict),
    pool ? restOfPool(overview) : recent(overview),
  );
}

function slipsInWords({ rate, unmended, confusions }) {
  const pairs = confusions.map(({ labels, events }) => `“${labels.join("” and “")}” (${counted(events, "event")})`);
  return (
    `Asked again, it changes about ${percent(rate)} of its answers. ` +
    `After the repeats, about ${percent(unmended)} of its own labels are still slips.` +
    (pairs.length ? ` It most often confuses ${pairs.join(", ")}.` : "")
  );
}

export function bestCaseInWords({ rows, answers, looser_target, looser_answers }) {
  const now =
    answers < rows
      ? `At this target, ${number(rows)} rows take at least about ${roughly(answers)} answers.`
      : `At this target, all ${number(rows)} rows will probably be asked about: a proof needs more.`;
  return looser_target ? `${now} With a target of ${percent(looser_target)}, ${roughly(looser_answers)} may do.` : now;
}

export const roughly = (count) => number(Number(count.toPrecision(2)));

function recent({ recent_error, target_error, history }) {
  const legend = `Shaded: its bound.${target_error ? ` Dashed: the ${percent(target_error)} target.` : ""}`;
  return [
    // These audits only watch for a change. They are too few to confirm anything.
    span("Recent events", recent_error, recent_error.verdict !== "unproven" && recent_error.verdict),
    h(
      "div.course",
      plot(history, { series: "error_estimate", band: "error_bound", target: target_error }),
      h("p.quiet", `The recent error, as the stream went on. ${legend}`),
    ),
  ];
}

function restOfPool({ unlabelled, pool: { expected_error, error_range } }) {
  const isGuessed = unlabelled > 0 && error_range !== null;
  const range = error_range?.map((each) => percent(each)).join(" to ");
  return h(
    "div.span",
    h("h3", "Not yet labelled"),
    h("p.large", number(unlabelled), h("span.quiet", unlabelled === 1 ? " row" : " rows")),
    isGuessed && h("p.quiet", `The model expects to get about ${percent(expected_error)} of them wrong (${range}).`),
  );
}

function targetInWords({ target_error, overall_error }) {
  const shares = [
    target_error && percent(target_error),
    overall_error && `${percent(overall_error)} of all labels`,
  ];
  return shares.some(Boolean) && `the target of ${shares.filter(Boolean).join(", and ")}`;
}

export const isPartlyProved = ({ error, period }) => error.verdict === "confirmed" && period?.proved > 0 && period.unproved > 0;

/** The worst news comes first: a good past must not hide a bad present. */
function judge(overview) {
  const { error, recent_error, target_error, recovering, target_out_of_reach, uncovered, pool } = overview;
  const target = targetInWords(overview);
  if (pool?.obstacle) return ["bad", OBSTACLES[pool.obstacle]];
  if (PHASES[pool?.phase]) return ["unsure", PHASES[pool.phase]];
  if (recovering) return ["bad", `The stream has changed. Epical asks more until ${target} holds again.`];
  if (!pool && recent_error.verdict === "violated") return ["bad", `The recent labels miss ${target}.`];
  if (error.verdict === "violated") return ["bad", `Over the whole run, the labels miss ${target}.`];
  if (target_out_of_reach) return ["bad", `Asking more would not meet ${target}.`];
  if (overview.period?.obstacle) return ["bad", waitInWords(overview.period.obstacle)];
  const newest = overview.period && overview.proofs.at(-1);
  if (newest && newest.verdict !== "confirmed") return ["bad", failureInWords(newest)];
  if (!error.labels && uncovered)
    return ["unsure", "No audit speaks of the labels, as the task has changed."];
  if (!error.labels && error.verdict === "confirmed" && !overview.current.provisional)
    return ["good", "Every label comes from the reference oracle or a person."];
  if (!error.labels) return ["unsure", "The model has labelled nothing by itself."];
  if (!target) return ["unsure", "This task sets no target, so nothing is promised."];
  if (error.verdict !== "confirmed") return ["unsure", `The audits do not prove ${target} yet.`];
  if (!pool && recent_error.estimate > WORRYING_FACTOR * (target_error ?? 1))
    return ["unsure", `The whole run meets ${target}, but recent labels look worse.`];
  if (isPartlyProved(overview)) return ["good", `The labels proved so far meet ${target}.`];
  return ["good", `The labels meet ${target}.`];
}

function span(title, { labels, audits, estimate, bound, verdict }, tag, scope = "") {
  return h(
    "div.span",
    h("h3", title),
    h("p.large", estimate === null ? "–" : [percent(estimate), h("span.quiet", " wrong")]),
    labels > 0 && h("p", `At most ${percent(bound)}${scope}`),
    h("p.quiet", `${counted(audits, "audit")} of ${counted(labels, "label")}`),
    labels > 0 && tag && h(`span.tag.${VERDICTS[verdict]}`, tag),
  );
}

export function labelsCard({ labels }) {
  const whole = (ratio) => Math.round(100 * ratio);
  const share = (ratio) => (ratio === null ? "–" : percent(ratio));
  const row = ([label, { answers, precision, recall, recall_low, recall_high }]) => [
    label,
    number(answers),
    share(precision),
    h(
      "span",
      share(recall),
      recall !== null &&
        recall_low != null &&
        h("span.quiet.range", `${whole(recall_low)} to ${whole(recall_high)}%`),
    ),
  ];
  return h(
    "section.card.sheet",
    h("h2", "Each label"),
    table(["Label", "Answers", "Precision", "Recall"], entries(labels).map(row)),
    h("p.quiet", "Recall is the share of a label's events that were given it. Its likely range is in grey."),
  );
}
