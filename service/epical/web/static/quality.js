// How well each label is given. With many labels, the weakest come first and the rest can be searched.

import { entries } from "./api.js";
import { counted, fill, h, number, percent, table } from "./dom.js";

const LISTED = 12;

/** Returns the element, and `draw(overview)`. What is typed in the search box outlasts new figures. */
export function qualityCard() {
  const search = h("input", {
    type: "search",
    "aria-label": "Find a label",
    placeholder: "Find a label",
    oninput: list,
  });
  const [rows, rest] = [h("div"), h("p.quiet")];
  let all = [];

  function draw({ labels }) {
    all = entries(labels);
    search.hidden = all.length <= LISTED;
    if (!search.hidden) all.sort(weakestFirst);
    list();
  }

  function list() {
    const wanted = spaced(search.value.trim());
    const matching = all.filter(([label]) => spaced(label).includes(wanted));
    fill(rows, table(["Label", "Answers", "Right when given", "Found"], matching.slice(0, LISTED).map(row)));
    rest.hidden = matching.length <= LISTED;
    fill(rest, `These are the ${LISTED} weakest of ${counted(matching.length, "label")}.`);
  }

  const legend =
    "These are estimates. “Found” is the share of a label's events that got it, with its likely range.";
  const element = h(
    "section.card.sheet.quality",
    h("h2", "Each label"),
    search,
    rows,
    rest,
    h("p.quiet", legend),
  );
  return { element, draw };
}

const spaced = (name) => name.toLowerCase().replaceAll("_", " ");
const strength = ({ precision, recall }) => Math.min(precision ?? 1, recall ?? 1);
const weakestFirst = ([, one], [, other]) => strength(one) - strength(other) || one.answers - other.answers;

function row([label, { answers, precision, recall, recall_low, recall_high }]) {
  const share = (ratio) => (ratio === null ? "–" : percent(ratio));
  const range = recall_low != null && `${Math.floor(100 * recall_low)} to ${Math.ceil(100 * recall_high)}%`;
  return [
    label,
    number(answers),
    share(precision),
    h("span", share(recall), range && h("span.quiet.range", range)),
  ];
}
