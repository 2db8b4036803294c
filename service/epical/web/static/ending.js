// What the page says when no question is left, or the run is over.

import { fetchFile } from "./api.js";
import { counted, h, number } from "./dom.js";
import { contentInWords, downloadButton, outdatedInWords } from "./download.js";
import { OBSTACLES, SOURCES, errorInWords } from "./wording.js";

const notYetLabelled = (rows) => `Not yet labelled: ${counted(rows, "row")} of the file. `;
const timedOut = (queries) =>
  `${counted(queries, "question")} timed out, so some rows have only a guess. The next run asks again. `;

/** `page` is the name under which this page has followed the run. */
export function endingCard({ state, result }, unsaved, page) {
  const isWhole = state === "ended";
  const saved = unsaved
    ? h("p.bad", `${counted(unsaved, "answer")} of yours came too late to be saved.`)
    : h("p", "Every answer is saved.");
  return h(
    "section.card.alone.ending",
    h("h1", isWhole ? "The run has ended" : "The run was stopped"),
    saved,
    result?.problem && h("p.bad", { role: "alert" }, `The command failed: ${result.problem}`),
    !isWhole && h("p.quiet", "If it is started again, this page goes on by itself."),
    result ? [outcome(result), nextSteps(result, page)] : h("p.quiet", "Thank you. You can close this page."),
  );
}

function outcome(result) {
  const { current, error, unlabelled, timed_out, obstacle } = result;
  const counts = SOURCES.filter(([source]) => current[source]);
  return [
    h(
      "dl.tally",
      counts.map(([source, title]) => h("div", h("dt", title), h("dd", number(current[source])))),
    ),
    error.labels > 0 && h("p", errorInWords(result)),
    obstacle && h("p.bad", OBSTACLES[obstacle]),
    timed_out > 0 && h("p.bad", timedOut(timed_out)),
    unlabelled > 0 && h("p.bad", notYetLabelled(unlabelled)),
  ];
}

function nextSteps({ table, awaits_download, commands, current }, page) {
  const command = (purpose, line) => line && [h("h2.name", purpose), h("code", line)];
  return [
    table?.outdated && h("p.bad", outdatedInWords(table)),
    awaits_download && lastDownload(table, page),
    command("To get the labels by a command", table?.command),
    command(
      current.abstained ? "To settle the shelf, or review the labels" : "To review the labels",
      commands.review,
    ),
  ];
}

/** The service is about to go, so the table is fetched now, and this page keeps it. */
function lastDownload(table, page) {
  const file = fetchFile(`table?page=${page}`);
  file.catch(() => {}); // The button says why, if it is pressed.
  return [downloadButton(() => file), h("p.quiet", contentInWords(table))];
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
    result?.table && [outdatedInWords(result.table), h("a", { href: "#overview" }, "Get the labels"), "."],
  );
}
