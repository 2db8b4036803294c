// The overview: can the labels be trusted, where did they come from, what did they cost, and what is left to do?

import { entries } from "./api.js";
import { read } from "./away.js";
import { counted, fill, h, number, percent, redraw, repeat, table } from "./dom.js";
import { contentInWords, downloadButton, outdatedInWords } from "./download.js";
import { plot } from "./plot.js";
import { proofsCard } from "./proofs.js";
import { qualityCard } from "./quality.js";
import { todoCard } from "./todo.js";
import { trustCard } from "./trust.js";
import { SOURCES } from "./wording.js";

export function overviewView(session, signal) {
  // What a person can type in or wait on is made once. All else is drawn anew.
  const [top, spending, bottom, result] = [
    h("div.live"),
    h("section.card.sheet.cost"),
    h("div.live"),
    h("div"),
  ];
  const quality = qualityCard();
  const whole = h("div.live", { hidden: true }, top, h("div.pair", quality.element, spending), bottom);
  let drawn;
  repeat(2, signal, async () => {
    const overview = await read("overview");
    if (JSON.stringify(overview) === drawn) return;
    drawn = JSON.stringify(overview);
    whole.hidden = false;
    fill(result, overview.table && tableNote(overview));
    redraw(
      top,
      overview.waiting_for.map((sentence) => h("p.banner.stuck", sentence)),
      trustCard(overview, session),
      overview.period && proofsCard(overview),
      figures(overview),
      h("div.pair", sources(overview), todoCard(overview, session)),
    );
    quality.draw(overview);
    fill(spending, cost(overview));
    fill(bottom, !overview.pool && plots(overview), modelNote(overview), commandNote(overview));
  });
  const download = session.role === "decider" && downloadButton();
  return [h("header.title.overview", h("div", h("h1", "Overview"), result), download), whole];
}

function tableNote({ table }) {
  return [h("p.quiet", contentInWords(table)), table.outdated && h("p.bad", outdatedInWords(table))];
}

function figures({ events, answers, queries_saved, open_queries, shelved, epiphanies }) {
  const figure = (title, value, note) =>
    h("div.card", h("dt", title), h("dd", number(value)), h("dd.quiet", note));
  return h(
    "dl.figures",
    figure("Questions saved", queries_saved, `of ${counted(events, "event")}`),
    figure("Answers", answers, `${counted(open_queries, "question")} still open`),
    figure("On the shelf", shelved, "nobody knew their label"),
    figure("Groups decided", epiphanies, [h("span.diamond"), "taken off the shelf"]),
  );
}

function sources({ current, unrecorded, duplicates, rejections }) {
  const kinds = unrecorded > 0 ? [...SOURCES, ["unrecorded", "Waiting for the proof"]] : SOURCES;
  const count = (source) => ({ ...current, unrecorded })[source] ?? 0;
  const rejected = Object.values(rejections).reduce((sum, messages) => sum + messages, 0);
  const part = ([source]) => count(source) > 0 && h(`span.${source}`, { style: { flexGrow: count(source) } });
  const row = ([source, title]) =>
    h("div", h("dt", h(`span.swatch.${source}`), title), h("dd", number(count(source))));
  return h(
    "section.card.sheet.sources",
    h("h2", "Where the labels came from"),
    h("div.shares", kinds.map(part)),
    h("dl.tally", kinds.map(row)),
    duplicates + rejected > 0 &&
      h("p.quiet", `Left out: ${number(duplicates)} sent twice, ${number(rejected)} that could not be read.`),
  );
}

function cost({ oracles, events, audits }) {
  const replies = Object.values(oracles).reduce(
    (sum, { answers, abstentions }) => sum + answers + abstentions,
    0,
  );
  const money = (amount) => (amount ? amount.toLocaleString("en", { minimumFractionDigits: 2 }) : "–");
  const row = ([name, each]) => [name, number(each.answers), number(each.abstentions), money(each.cost)];
  const rate = Number(((100 * replies) / (events || 1)).toPrecision(2));
  return [
    h("h2", "What the labels cost"),
    table(["Who was asked", "Answers", "Don't know", "Spent"], entries(oracles).map(row)),
    h(
      "p.quiet",
      `${counted(rate, "question")} answered for every 100 events. ${counted(audits, "spot check")} asked in all.`,
    ),
  ];
}

function plots({ history, events, asked_events, b_t }) {
  const panel = (title, value, note, series) =>
    h(
      "section.card",
      h("header", h("h2", title), h("b", value)),
      plot(history, { series }),
      h("p.quiet", note),
    );
  return h(
    "div.plots.pair",
    panel(
      "Share asked",
      percent(asked_events / (events || 1)),
      "Events that were answered, spot checks included. The line shows each stretch of the run.",
      "asked_ratio",
    ),
    panel("Share that nobody knew", percent(b_t), "Events that ended in “I don't know”.", "b_t"),
  );
}

const commandNote = ({ table }) =>
  table?.command && h("p.quiet.command", "To get all labels by a command: ", h("code", table.command));

function modelNote({ model, drift_alarms }) {
  return h(
    "p.quiet",
    `The kind of model in use is “${model}”.`,
    drift_alarms > 0 && ` The events were seen to change ${counted(drift_alarms, "time")}.`,
  );
}
