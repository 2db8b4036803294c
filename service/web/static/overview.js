// The overview: a few figures, three plots, and search.

import { call } from "./api.js";
import { counted, fill, h, number, percent, repeat } from "./dom.js";
import { plot } from "./plot.js";
import { searchPanel } from "./search.js";

const NAMED_LABELS = 8;
const VERDICTS = { confirmed: "good", unproven: "unsure", violated: "bad" };

export function overviewView(session, signal) {
  const live = h("div.live");
  let drawn;
  repeat(2, signal, async () => {
    const overview = await call("overview");
    if (JSON.stringify(overview) === drawn) return;
    drawn = JSON.stringify(overview);
    fill(live, figures(overview), plots(overview), modelNote(overview), warmUp(overview));
  });
  return [live, searchPanel(session)];
}

function figures({ events, queries, withdrawn, queries_saved, open_queries, shelved, epiphanies }) {
  const figure = (title, value, note) =>
    h("div.card", h("dt", title), h("dd", number(value)), h("dd.quiet", note));
  return h(
    "dl.figures",
    figure("Queries saved", queries_saved, `of ${counted(events, "event")}`),
    figure("Queries", queries, `${number(open_queries)} still open, ${number(withdrawn)} withdrawn`),
    figure("On the shelf", shelved, "waiting for a decision"),
    figure("Epiphanies", epiphanies, [h("span.diamond"), "marked in the plots"]),
  );
}

function plots({ history, events, asked_events, b_t, reference_oracle, error, target_error }) {
  const panel = (title, value, note, options) =>
    h("section.card", h("header", h("h2", title), h("b", value)), plot(history, options), h("p.quiet", note));
  const verdict = error.verdict && h(`span.tag.${VERDICTS[error.verdict]}`, error.verdict);
  const target = target_error ? ` Dashed: the ${percent(target_error)} target.` : "";
  const errorNote =
    `Labels that ${reference_oracle} did not give, and would give otherwise. ` +
    `From ${counted(error.audits, "audit")}. Shaded: the bound, now ${percent(error.bound)}.${target}`;
  return h(
    "div.plots",
    panel(
      "Share asked",
      percent(asked_events / (events || 1)),
      "Events that an oracle answered, audits included. The line shows each stretch of the stream.",
      { series: "asked_ratio" },
    ),
    panel(
      ["Abstentions, b", h("sub", "t")],
      percent(b_t),
      "The share of events that ended in “I don't know”.",
      { series: "b_t" },
    ),
    panel(["Wrong labels", verdict], error.estimate === null ? "–" : percent(error.estimate), errorNote, {
      series: "error_estimate",
      band: "error_bound",
      target: target_error,
    }),
  );
}

function modelNote({ model, model_losses }) {
  const ranked = Object.entries(model_losses).sort((first, second) => first[1] - second[1]);
  const compared = ranked.map(([family, loss]) => `${family} ${loss.toFixed(2)}`).join(", ");
  return h("p.quiet", `The model in use is ${model}.`, compared && ` Loss on held-out answers: ${compared}.`);
}

function warmUp({ unseen_labels }) {
  const more = unseen_labels.length > NAMED_LABELS ? ` and ${unseen_labels.length - NAMED_LABELS} more` : "";
  const named = unseen_labels.slice(0, NAMED_LABELS).join(", ") + more;
  const message = `Too few examples so far of: ${named}. Search for some below, and label them.`;
  return unseen_labels.length > 0 && h("p.offer", message);
}
