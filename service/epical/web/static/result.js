// One event of the history: its label, why it has it, its revisions, and a way to give it another.

import { call, query } from "./api.js";
import { read } from "./away.js";
import { fill, h, modal, moment, notify, percent, redraw, submitting } from "./dom.js";
import { eventBody } from "./event.js";
import { askLabel } from "./picker.js";
import { labelTag, labelText, wordList } from "./tags.js";

const DEEDS = {
  answer: "answered",
  correction: "corrected it",
  decision: "decided its group",
  known: "had its label already",
  copy: "labelled an identical event",
};
const GUESSES = {
  awaiting_answer: "It was put as a question",
  over_budget: "The model guessed, as the budget allowed no question",
  queue_full: "The model guessed, as too many questions were open",
  expired: "The model guessed, as nobody answered",
  undecided_region: "The model guessed, as it is like events that nobody could decide",
};

const SHORT_SOURCES = {
  imputed: "model",
  queried: "answer",
  abstained: "on the shelf",
  provisional: "not settled",
};

const storyOf = (event_id) => read(`revisions?${query({ event_id })}`);
const sure = (confidence) => `${Math.floor(100 * confidence)}% sure`;

/** A corrected row stays in its place, so that nothing moves under the finger. */
export function resultRow(found, session, { confirms = false } = {}) {
  const about = h("p.why");
  const record = h("div.record");
  const row = h("li", h("div", eventBody(found.fields, session), about), record);
  let label;

  function draw(event) {
    const { id, source, confidence, by, at, why, telling_words, chance, rival } = event;
    label = event.label;
    const doubt =
      rival !== undefined &&
      `The model gives this ${chance < 0.001 ? "under 0.1%" : percent(chance)}, and would say “${labelText(rival, session)}”.`;
    fill(about, doubt || [why, " ", wordList(telling_words)]);
    const open = submitting(() => showStory(id, session));
    redraw(
      record,
      labelTag(label, session, "no label"),
      h("span.quiet", by ?? SHORT_SOURCES[source], confidence !== null && ` · ${sure(confidence)}`),
      h("span.quiet", moment(at)),
      h("button.link", { onclick: open, "aria-label": `Revisions of ${id}`, "data-key": "story" }, id),
    );
  }

  async function correct(given) {
    await call("corrections", { event_id: found.id, label: given });
    notify(`Saved: ${found.id} is “${labelText(given, session)}”.`);
    row.classList.add("done");
    draw((await storyOf(found.id)).event);
  }

  async function choose() {
    const given = await askLabel(session, `Correct ${found.id}`, label ?? undefined);
    if (given !== undefined) await correct(given);
  }

  draw(found);
  if (!found.may_correct) {
    row.append(h("p.quiet.locked", "Only someone who decides can change this label."));
    return row;
  }
  row.append(
    h(
      "div.actions",
      confirms && h("button", { onclick: submitting(() => correct(label)) }, "Confirm"),
      h("button", { onclick: submitting(choose), "aria-haspopup": "dialog" }, "Correct…"),
    ),
  );
  return row;
}

async function showStory(id, session) {
  const { event, revisions, other_answers } = await storyOf(id);
  const opinions = other_answers.map((each) => ({ ...each, how: "answer", isAside: true }));
  const steps = [...revisions, ...opinions].sort((first, second) => first.at - second.at);
  modal(
    `Event ${id}`,
    eventBody(event.fields, session),
    h("h3", "Revisions"),
    h(
      "ol.timeline",
      steps.map((each) => step(each, session)),
    ),
  );
}

function step({ revision, label, source, reason, confidence, oracle, person, how, at, isAside }, session) {
  const byModel =
    source === "imputed" ? "The model labelled it" : (GUESSES[reason] ?? "It went to the shelf");
  const place = isAside ? "No revision" : revision === null ? "An earlier revision" : `Revision ${revision}`;
  return h(
    "li",
    h(
      "div",
      h(
        "p",
        how ? [h("b", person ?? oracle), ` ${DEEDS[how]}`] : byModel,
        confidence != null && `, ${sure(confidence)}`,
      ),
      h("p.quiet", `${place} · ${moment(at)}`),
    ),
    (label !== null || source !== "provisional") && labelTag(label, session),
  );
}
