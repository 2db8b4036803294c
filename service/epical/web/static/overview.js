// The overview: can the labels be trusted, where did they come from, what did they cost, and what is left to do?

import { call, entries } from "./api.js";
import { counted, h, number, percent, redraw, repeat, table } from "./dom.js";
import { SOURCES } from "./history.js";
import { plot } from "./plot.js";
import { proofsCard } from "./proofs.js";
import { bestCaseInWords, labelsCard, roughly, trustCard } from "./trust.js";

const NAMED_LABELS = 8;

export function overviewView(session, signal) {
  const live = h("div.live");
  let drawn;
  repeat(2, signal, async () => {
    const overview = await call("overview");
    if (JSON.stringify(overview) === drawn) return;
    drawn = JSON.stringify(overview);
    redraw(
      live,
      overview.waiting_for.map((sentence) => h("p.banner.stuck", sentence)),
      trustCard(overview),
      overview.period && proofsCard(overview),
      figures(overview),
      h("div.pair", sources(overview), leftToDo(overview, session)),
      h("div.pair", labelsCard(overview), cost(overview)),
      !overview.pool && plots(overview),
      modelNote(overview),
    );
  });
  return [h("header.title", h("h1", "Overview")), live];
}

function figures({ events, queries, withdrawn, queries_saved, open_queries, shelved, epiphanies }) {
  const figure = (title, value, note) =>
    h("div.card", h("dt", title), h("dd", number(value)), h("dd.quiet", note));
  return h(
    "dl.figures",
    figure("Queries saved", queries_saved, `of ${counted(events, "event")}`),
    figure("Queries", queries, `${number(open_queries)} still open, ${number(withdrawn)} withdrawn`),
    figure("On the shelf", shelved, "waiting for a decision"),
    figure("Epiphanies", epiphanies, [h("span.diamond"), "groups that were decided"]),
  );
}

function sources({ current, unrecorded, duplicates, rejections }) {
  const kinds = unrecorded > 0 ? [...SOURCES, ["unrecorded", "No record yet"]] : SOURCES;
  const count = (source) => ({ ...current, unrecorded })[source] ?? 0;
  const rejected = Object.values(rejections).reduce((sum, messages) => sum + messages, 0);
  const part = ([source]) => count(source) > 0 && h(`span.${source}`, { style: { flexGrow: count(source) } });
  const row = ([source, title]) =>
    h("div", h("dt", h(`span.swatch.${source}`), title), h("dd", number(count(source))));
  return h(
    "section.card.sheet",
    h("h2", "Where the labels came from"),
    h("div.shares", kinds.map(part)),
    h("dl.tally", kinds.map(row)),
    duplicates + rejected > 0 &&
      h("p.quiet", `Left out: ${counted(duplicates, "duplicate")}, ${number(rejected)} rejected.`),
  );
}

function leftToDo(overview, session) {
  const { open_queries, shelved, current, unseen_labels, answers_to_confirm, halving_target, pool } = overview;
  const mine = entries(overview.oracles)
    .filter(([name]) => session.oracles.includes(name))
    .reduce((sum, [, oracle]) => sum + oracle.open_queries, 0);
  const onShelf = `${counted(shelved, "event")} on the shelf`;
  const link = (view, title) => h("a", { href: `#${view}`, "data-key": view }, title);
  const more = unseen_labels.length > NAMED_LABELS ? ` and ${unseen_labels.length - NAMED_LABELS} more` : "";
  const range = pool?.answers_range ? ` (${pool.answers_range.map(roughly).join(" to ")})` : "";
  const tasks = [
    mine > 0 && [link("label", `Answer ${counted(mine, "open question")}`), "."],
    open_queries > mine && `Waiting for other oracles: ${counted(open_queries - mine, "question")}.`,
    answers_to_confirm > 0 &&
      `About ${counted(Number(answers_to_confirm.toPrecision(2)), "more answer")}${range} should confirm the target.`,
    pool?.best_case && bestCaseInWords(pool.best_case),
    halving_target &&
      `This target means asking about most events. A target of ${percent(halving_target)} would halve the work.`,
    shelved > 0 && [link("shelf", `${session.role === "decider" ? "Decide" : "See"} ${onShelf}`), "."],
    // An open question's event has a guess too, and is no second thing to do.
    current.provisional > open_queries && `Still with only a guess: ${counted(current.provisional, "event")}.`,
    unseen_labels.length > 0 && [
      pool ? "Examples are still wanted" : link("history", "Find and label some examples"),
      ` of: ${unseen_labels.slice(0, NAMED_LABELS).join(", ")}${more}. The model has too few.`,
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

function cost({ oracles, events, audits }) {
  const replies = Object.values(oracles).reduce(
    (sum, { answers, abstentions }) => sum + answers + abstentions,
    0,
  );
  const money = (amount) => (amount ? amount.toLocaleString("en", { minimumFractionDigits: 2 }) : "–");
  const row = ([name, each]) => [name, number(each.answers), number(each.abstentions), money(each.cost)];
  const rate = Number(((100 * replies) / (events || 1)).toPrecision(2));
  return h(
    "section.card.sheet",
    h("h2", "What the labels cost"),
    table(["Oracle", "Answers", "Don't know", "Spent"], entries(oracles).map(row)),
    h(
      "p.quiet",
      `${counted(rate, "question")} answered for every 100 events. ${counted(audits, "audit")} in all.`,
    ),
  );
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
      "Events that an oracle answered, audits included. The line shows each stretch of the stream.",
      "asked_ratio",
    ),
    panel(
      ["Abstentions, b", h("sub", "t")],
      percent(b_t),
      "The share of events that ended in “I don't know”.",
      "b_t",
    ),
  );
}

function modelNote({ model, model_losses, drift_alarms }) {
  const ranked = Object.entries(model_losses).sort((first, second) => first[1] - second[1]);
  const compared = ranked.map(([family, loss]) => `${family} ${loss.toFixed(2)}`).join(", ");
  return h(
    "p.quiet",
    `The model in use is ${model}.`,
    compared && ` Loss on held-out answers: ${compared}.`,
    drift_alarms > 0 && ` The stream was seen to change ${counted(drift_alarms, "time")}.`,
  );
}
