// What the page says when no question is left, or the run is over.

import { SOURCES } from "./history.js";
import { counted, h, number, percent } from "./dom.js";
import { OBSTACLES, isPartlyProved } from "./trust.js";

const notYetLabelled = (rows) => `Not yet labelled: ${counted(rows, "row")} of the file. `;
const timedOut = (queries) =>
  `${counted(queries, "question")} timed out, so some rows have only a guess. The next run asks again. `;

export function endingCard({ state, result }, unsaved) {
  const isWhole = state === "ended";
  const saved = unsaved
    ? h("p.bad", `${counted(unsaved, "answer")} of yours came too late to be saved.`)
    : h("p", "Every answer is saved.");
  return h(
    "section.card.alone.ending",
    h("h1", isWhole ? "The run has ended" : "The run was stopped"),
    saved,
    !isWhole && h("p.quiet", "If it is started again, this page goes on by itself."),
    result ? outcome(result, isWhole) : h("p.quiet", "Thank you. You can close this page."),
  );
}

function outcome({ current, error, period, unlabelled, timed_out, obstacle, commands }, isWhole) {
  const counts = SOURCES.filter(([source]) => current[source]);
  const command = (purpose, line) => line && [h("h2.name", purpose), h("code", line)];
  const scope = isPartlyProved({ error, period }) ? " for the labels proved so far" : "";
  const verdict = error.verdict && ` The target is ${error.verdict}${scope}.`;
  return [
    h(
      "dl.tally",
      counts.map(([source, title]) => h("div", h("dt", title), h("dd", number(current[source])))),
    ),
    error.labels > 0 &&
      error.estimate !== null &&
      h(
        "p",
        `About ${percent(error.estimate)} of the unchecked labels are wrong, at most ${percent(error.bound)}.`,
        verdict,
      ),
    obstacle && h("p.bad", OBSTACLES[obstacle]),
    timed_out > 0 && h("p.bad", timedOut(timed_out)),
    unlabelled > 0 && h("p.bad", notYetLabelled(unlabelled)),
    command(isWhole ? "To get the labels" : "To get the labels so far", commands.export),
    command(
      current.abstained ? "To settle the shelf, or review the labels" : "To review the labels",
      commands.review,
    ),
  ];
}

export function settledBanner({ result }) {
  const shelved = result?.current.abstained;
  return h(
    "p.banner",
    h("b", result?.timed_out > 0 ? timedOut(result.timed_out) : "Every question is answered. "),
    result?.obstacle && `${OBSTACLES[result.obstacle]} `,
    result?.unlabelled > 0 && notYetLabelled(result.unlabelled),
    shelved > 0 && [
      h("a", { href: "#shelf" }, `${counted(shelved, "event")} on the shelf`),
      " can still be decided. ",
    ],
    result?.commands.export && ["To get the labels: ", h("code", result.commands.export)],
  );
}
