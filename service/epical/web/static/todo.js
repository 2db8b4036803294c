// What is left to do, and who is awaited.

import { entries } from "./api.js";
import { counted, h, number, percent } from "./dom.js";
import { roughly } from "./wording.js";

const NAMED = 8;

export function todoCard(overview, session) {
  const { open_queries, shelved, current, unseen_labels, answers_to_confirm, halving_target, pool } =
    overview;
  const mine = entries(overview.oracles)
    .filter(([name]) => session.oracles.includes(name))
    .reduce((sum, [, oracle]) => sum + oracle.open_queries, 0);
  const link = (view, title) => h("a", { href: `#${view}`, "data-key": view }, title);
  const range = pool?.answers_range ? ` (${pool.answers_range.map(roughly).join(" to ")})` : "";
  const tasks = [
    mine > 0 && [link("label", `Answer ${counted(mine, "open question")}`), "."],
    open_queries > mine && `Waiting for others to answer: ${counted(open_queries - mine, "question")}.`,
    overview.not_come.length > 0 && `Invited workers who have not come: ${firstOf(overview.not_come)}.`,
    answers_to_confirm > 0 &&
      `About ${counted(Number(answers_to_confirm.toPrecision(2)), "more answer")}${range} should prove the target.`,
    pool?.best_case && bestCaseInWords(pool.best_case),
    halving_target &&
      `This target means asking about most events. A target of ${percent(halving_target)} would halve the work.`,
    shelved > 0 && [
      link(
        "shelf",
        `${session.role === "decider" ? "Decide" : "See"} ${counted(shelved, "event")} on the shelf`,
      ),
      ".",
    ],
    // An open question's event has a guess too, and is no second thing to do.
    current.provisional > open_queries &&
      `Still with only a guess: ${counted(current.provisional, "event")}.`,
    unseen_labels.length > 0 && [
      pool ? "Examples are still wanted" : link("history", "Find and label some examples"),
      ` of: ${firstOf(unseen_labels)}. The model has too few.`,
    ],
  ].filter(Boolean);
  return h(
    "section.card.sheet",
    h("h2", "Left to do"),
    tasks.length
      ? h(
          "ul.todo",
          tasks.map((task) => h("li", task)),
        )
      : h("p.quiet", "Nothing, for now."),
  );
}

const firstOf = (names) =>
  names.slice(0, NAMED).join(", ") +
  (names.length > NAMED ? ` and ${number(names.length - NAMED)} more` : "");

function bestCaseInWords({ rows, answers, looser_target, looser_answers }) {
  const now =
    answers < rows
      ? `At this target, ${number(rows)} rows take at least about ${roughly(answers)} answers.`
      : `At this target, all ${number(rows)} rows will probably be asked about: a proof needs more.`;
  return looser_target
    ? `${now} With a target of ${percent(looser_target)}, ${roughly(looser_answers)} may do.`
    : now;
}
