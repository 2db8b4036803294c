// For a lead: the model's labels, the answers that it doubts, the team, and the guidelines.

import { query } from "./api.js";
import { read } from "./away.js";
import { blank, complain, counted, fill, h, moment, number, percent, repeat, table } from "./dom.js";
import { guidelinesPanel } from "./guidelines.js";
import { labelsPanel } from "./labels.js";
import { PAGE, pagedList } from "./paging.js";
import { resultRow } from "./result.js";

const PARTS = {
  imputed: {
    title: "Model's labels",
    lead: "The model's own labels, the least sure first. It learns from whatever you confirm or correct.",
    draw: imputedPanel,
  },
  disputed: {
    title: "Disputed",
    lead: "The answers that the model most disagrees with. Some are slips, and some are just unusual.",
    draw: disputedPanel,
  },
  team: {
    title: "Team",
    lead: "Agreement counts only events that two people labelled. Those are mostly the hard ones.",
    draw: teamPanel,
  },
  labels: {
    title: "Labels",
    lead: "Add, rename, merge or retire a label while the work goes on. You see the cost first.",
    draw: labelsPanel,
  },
  guidelines: {
    title: "Guidelines",
    lead: "Every labeller and every language model is given the newest version.",
    draw: guidelinesPanel,
  },
};

export function reviewView(session, signal, name) {
  const current = Object.hasOwn(PARTS, name) ? PARTS[name] : PARTS.imputed;
  const link = ([key, part]) =>
    h(
      "a",
      { href: `#review/${key}`, "aria-current": part === current && "page", "data-key": key },
      part.title,
    );
  return [
    h(
      "header.title",
      h("h1", "Review"),
      h("nav.tabs", { "aria-label": "Review" }, Object.entries(PARTS).map(link)),
    ),
    h("p.quiet.lead", current.lead),
    current.draw(session, signal),
  ];
}

function imputedPanel(session, signal) {
  const picker = h("select", { "aria-label": "Labelled as", onchange: () => results.start() });
  const page = (last) =>
    read(
      `review/imputed?${query({ label: picker.value, confidence: last?.confidence, number: last?.number, limit: PAGE })}`,
    );
  const row = (found) => resultRow(found, session, { confirms: true });
  const results = pagedList(page, row, "The history holds no such event that the model has labelled.");
  const gap = h("p.quiet.lead", { hidden: true });

  async function count() {
    // The overview is read first, so that events imputed meanwhile do not count as missing.
    const overview = await read("overview");
    const [held, counts] = await Promise.all([read("review/total"), read("review/labels")]);
    fill(gap, notListed(overview, held));
    gap.hidden = !gap.textContent;
    const chosen = picker.value;
    const option = (value, title, events) =>
      h("option", { value, selected: value === chosen }, `${title} (${number(events)})`);
    fill(
      picker,
      option("", "Any label", held),
      counts.map(({ label, events }) => option(label, label, events)),
    );
    if (picker.value !== chosen) results.start();
  }

  addEventListener("sessionchanged", () => count().catch(complain), { signal });
  count().catch(complain);
  results.start();
  return [gap, h("label.switch", "Labelled as", picker), results.element];
}

function notListed({ current: { imputed = 0 }, unrecorded }, held) {
  if (held < imputed) return `The history holds ${number(held)} of the model's ${counted(imputed, "label")}.`;
  return unrecorded > 0 && "The model labels the rest of the file only at the end.";
}

function disputedPanel(session) {
  const all = read("review/disputed");

  async function page(last) {
    const start = (await all).indexOf(last) + 1;
    return (await all).slice(start, start + PAGE);
  }

  const row = (found) => resultRow(found, session, { confirms: true });
  const results = pagedList(page, row, "The model doubts no answer, or has too few to tell.");
  results.start();
  return results.element;
}

function teamPanel(_, signal) {
  const card = h("section.card.sheet.team");
  const titles = ["Labeller", "Answers", "Don't know", "Corrections", "Pace", "Agreement", "Last answer"];
  const cells = ({
    name,
    answers,
    abstentions,
    corrections,
    seconds_per_answer,
    comparisons,
    agreements,
    last_at,
  }) => [
    name,
    ...[answers, abstentions, corrections].map(number),
    seconds_per_answer === null ? "–" : `${seconds_per_answer.toFixed(1)} s each`,
    comparisons ? `${percent(agreements / comparisons)} of ${number(comparisons)}` : "–",
    moment(last_at),
  ];
  repeat(30, signal, async () => {
    const people = await read("review/labellers");
    fill(card, people.length ? table(titles, people.map(cells)) : blank("Nobody has answered yet"));
  });
  return card;
}
