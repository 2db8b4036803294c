// Whether the labels can be trusted: what is proved about their mistakes, and apart from it what is only estimated.

import { entries } from "./api.js";
import { counted, h, number, percent } from "./dom.js";
import { plot } from "./plot.js";
import { failureInWords, verdictTag, waitInWords } from "./proofs.js";
import { OBSTACLES, about, atMost, capitalised, isPartlyProved, provedPart } from "./wording.js";

/** The recent audits are few, so an estimate under so many times the target may well be chance. */
const WORRYING_FACTOR = 2;
/** Fewer are worth no figure of their own. */
const FEWEST_AUDITS = 20;

export function trustCard(overview, session) {
  const { reference_oracle, uncovered, pool, slips } = overview;
  const [tone, headline] = judge(overview);
  return h(
    pool ? "section.card.trust.pool" : "section.card.trust",
    h(
      "header",
      h(`h2.${tone}`, headline),
      h(
        "p.quiet",
        `A label counts as wrong if “${reference_oracle}” would give another. `,
        "Of the labels that came from elsewhere, a random few get a spot check.",
        uncovered > 0 &&
          ` ${counted(uncovered, "earlier label")} cannot be judged, as the task has changed since.`,
      ),
      partsInWords(session.questions) && h("p.quiet", partsInWords(session.questions)),
      slips.rate > 0 && h("p.quiet", slipsInWords(slips)),
    ),
    proved(overview),
    estimated(overview),
    pool ? restOfPool(overview) : course(overview),
  );
}

function partsInWords(questions) {
  const rules = [
    questions.some(({ multiple }) => multiple) &&
      "Tags count in part: if one of an event's two tags is missing or false, its label is half wrong.",
    questions.length > 1 && "An event is as wrong as its worst question, so what is proved holds for each.",
  ];
  return rules.filter(Boolean).join(" ") || null;
}

/** The worst news comes first: a good past must not hide a bad present. */
function judge(overview) {
  const { error, recent_error, target_error, recovering, target_out_of_reach, uncovered, pool } = overview;
  const target = targetInWords(overview);
  if (pool?.obstacle) return ["bad", OBSTACLES[pool.obstacle]];
  if (pool && phaseInWords(overview)) return ["unsure", phaseInWords(overview)];
  if (recovering) return ["bad", `The events have changed. Epical asks more until ${target} holds again.`];
  if (!pool && recent_error.verdict === "violated") return ["bad", `The recent labels miss ${target}.`];
  if (error.verdict === "violated") return ["bad", `Over the whole run, the labels miss ${target}.`];
  if (target_out_of_reach) return ["bad", `Asking more would not meet ${target}.`];
  if (overview.period?.obstacle) return ["bad", waitInWords(overview.period.obstacle)];
  const newest = overview.period && overview.proofs.at(-1);
  if (newest && newest.verdict !== "confirmed") return ["bad", failureInWords(newest)];
  if (!error.labels && uncovered)
    return ["unsure", "The task has changed, and no label has been checked since."];
  if (!error.labels && error.verdict === "confirmed" && !overview.current.provisional)
    return ["good", "Every label comes from an answer."];
  if (!error.labels) return ["unsure", "The model has labelled nothing by itself."];
  if (!target) return ["unsure", "This task sets no target, so nothing is promised."];
  if (error.verdict !== "confirmed") return ["unsure", `${capitalised(target)} is not proved yet.`];
  if (!pool && recent_error.estimate > WORRYING_FACTOR * (target_error ?? 1))
    return ["unsure", `The whole run meets ${target}, but recent labels look worse.`];
  if (isPartlyProved(overview)) return ["good", `The labels proved so far meet ${target}.`];
  return ["good", `The labels meet ${target}.`];
}

function phaseInWords({ pool: { phase, unsettled }, answers }) {
  if (phase === "publishing") return "The labels are being written.";
  if (phase !== "learning" && phase !== "proving") return null;
  if (!unsettled) return "Every row that is left needs an answer. The model would save nothing.";
  if (!answers) return "Nobody has answered yet. The model learns from the first answers.";
  if (phase === "proving") return "The model has learned enough. Spot checks are now proving the target.";
  return "The model is still learning. It labels the rest of the file once the target is proved.";
}

function targetInWords({ target_error, overall_error }) {
  const shares = [
    target_error && `${percent(target_error)} wrong`,
    overall_error && `${percent(overall_error)} of all labels wrong`,
  ].filter(Boolean);
  return shares.length > 0 && `the target of at most ${shares.join(", and ")}`;
}

const box = (title, figure, ...notes) => h("div.span", h("h3", title), h("p.large", figure), notes);
const wrong = (share) => [share, h("span.quiet", " wrong")];

function proved(overview) {
  const { labels, bound } = provedPart(overview);
  const { verdict } = overview.error;
  if (!labels || bound >= 1) return box("Proved", "Nothing yet");
  // Such a limit is of the labels so far, and the target is of all.
  const isEarly = verdict === "unproven" && bound <= overview.target_error;
  return box(
    "Proved",
    wrong(`At most ${atMost(bound)}`),
    h("p.quiet", `Of ${counted(labels, "unchecked label")}, with 95% confidence.`),
    isEarly && h("p.quiet", "The target also counts rows that are still open."),
    verdict && verdictTag(verdict),
  );
}

function estimated({ error: { labels, audits, estimate }, recent_error: recent, pool, question_errors }) {
  if (!labels || estimate === null) return box("Estimated", "Nothing yet");
  // Early in a run, the recent labels are all of them.
  const differs =
    !pool && recent.estimate !== null && FEWEST_AUDITS <= recent.audits && recent.labels < labels;
  return box(
    "Estimated",
    wrong(capitalised(about(estimate))),
    h(
      "p.quiet",
      `Of ${counted(labels, "unchecked label")}, from ${counted(audits, "spot check")}. No promise.`,
    ),
    differs &&
      h("p.quiet.lately", `Lately ${about(recent.estimate)}, from the last ${number(recent.audits)}.`),
    entries(question_errors).map(
      ([name, share]) => share !== null && h("p.quiet.question", `${name}: ${about(share)} wrong`),
    ),
  );
}

function course({ target_error, history }) {
  const dashed = target_error ? ` Dashed: the ${percent(target_error)} target.` : "";
  return h(
    "div.course",
    plot(history, { series: "error_estimate", target: target_error }),
    h("p.quiet", `Mistakes among the newest labels, as estimated between proofs.${dashed}`),
  );
}

function restOfPool({ unlabelled, guessed_wrong, pool }) {
  const unasked = `Of the ${number(pool.unsettled)} that have not been put as questions`;
  return box(
    "Not yet labelled",
    [number(unlabelled), h("span.quiet", unlabelled === 1 ? " row" : " rows")],
    guessed_wrong &&
      h("p.quiet", `${unasked}, the model expects to get ${guessed_wrong.map(number).join(" to ")} wrong.`),
  );
}

function slipsInWords({ rate, unmended, confusions }) {
  const pairs = confusions.map(
    ({ labels, events }) => `“${labels.join("” and “")}” (${counted(events, "event")})`,
  );
  return (
    `Asked again, it changes ${about(rate)} of its answers. ` +
    `After such repeats, ${about(unmended)} of its own labels are still mistakes.` +
    (pairs.length ? ` It most often confuses ${pairs.join(", ")}.` : "")
  );
}
