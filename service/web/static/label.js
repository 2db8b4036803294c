// The labelling view: one event at a time, beside the guidelines.

import { call } from "./api.js";
import { keyButton, labelChoices } from "./choices.js";
import { blank, fill, h, number, repeat } from "./dom.js";
import { eventBody } from "./event.js";
import { ItemQueue } from "./queue.js";
import { groupOffer } from "./offer.js";

const RECENT = 5;
const queues = new Map();

export function labelView(session, signal) {
  const { oracles } = session;
  if (!oracles.length)
    return h(
      "section.card.alone",
      blank("Nothing to label", h("p", "You answer for no oracle of this task.")),
    );
  const holder = h("div");
  let leaving;
  const sit = (oracle) => {
    leaving?.abort();
    leaving = new AbortController();
    if (!queues.has(oracle)) queues.set(oracle, new ItemQueue(oracle));
    fill(holder, desk(session, queues.get(oracle), AbortSignal.any([signal, leaving.signal])));
  };
  const onchange = ({ target }) => {
    target.blur();
    sit(target.value);
  };
  sit(oracles[0]);
  const options = oracles.map((oracle) => h("option", oracle));
  return [oracles.length > 1 && h("label.switch", "Answer as", h("select", { onchange }, options)), holder];
}

function desk(session, queue, signal) {
  const stage = h("div.stage", { "aria-live": "polite" });
  const saving = h("span.saving");
  const guidelines = h("section.guidelines");
  const recent = h("section.recent");
  const choices = labelChoices(session.labels, (label) => queue.answer(label));
  const actions = { i: () => queue.answer(null), s: () => queue.skip(), u: () => queue.undo() };
  const undo = keyButton("button.plain", "u", "Undo", actions.u);
  const unsure = keyButton("button.unsure", "i", "I don't know", actions.i);
  const skip = keyButton("button.plain", "s", "Skip", actions.s);
  unsure.title =
    "The guidelines do not settle this. It goes to the shelf, to be decided with others like it.";
  skip.title = "Leave this one to someone else.";
  const answers = h("fieldset", choices.element);
  let shown;
  let upNext;

  function draw() {
    const [item, next] = queue.items;
    const showing = item?.id ?? JSON.stringify(queue.empty);
    if (showing !== shown) {
      fill(stage, item ? eventBody(item.fields, session) : nothingToLabel(queue.empty));
      stage.scrollTop = 0;
    }
    shown = showing;
    // Building the next event makes the browser fetch its images now.
    if (next && next !== upNext) eventBody(next.fields, session);
    upNext = next;
    answers.disabled = unsure.disabled = skip.disabled = !item || queue.undoing;
    undo.disabled = !queue.given.length;
    fill(saving, savingState(queue));
    fill(
      recent,
      queue.given.length > 0 && [
        h("h3", "Just now"),
        h(
          "ol",
          queue.given.slice(0, RECENT).map((entry) => givenRow(entry, session)),
        ),
      ],
    );
  }

  function onKey(event) {
    if (event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.target.closest("input, select, textarea") || document.querySelector("dialog[open]")) return;
    const action = actions[event.key.toLowerCase()];
    action?.();
    if (action || choices.press(event.key)) event.preventDefault();
  }

  addEventListener("keydown", onKey, { signal });
  queue.addEventListener("change", draw, { signal });
  queue.refill();
  // A page that shows an item stays silent, so that the leases of someone who has walked away run out.
  repeat(1, signal, async () => queue.items.length || queue.empty?.final || queue.refill());
  const offer = session.may_browse && groupOffer(session, signal, readGuidelines);
  repeat(5, signal, readGuidelines);
  draw();

  async function readGuidelines() {
    const lines = (await call("session").catch(() => session)).guidelines;
    if (guidelines.hasChildNodes() && String(lines) === String(session.guidelines)) return;
    session.guidelines = lines;
    const list = lines.length
      ? h(
          "ul",
          lines.flatMap((text) => text.trim().split(/\n+/)).map((line) => h("li", { dir: "auto" }, line)),
        )
      : h("p.quiet", "None yet.");
    fill(guidelines, h("h3", "Guidelines"), list);
  }

  return h(
    "div.desk",
    h(
      "div.work",
      h(
        "section.card.item",
        h("header", h("h1", { dir: "auto" }, session.question), saving),
        stage,
        h("footer", answers, h("div.others", unsure, skip, undo)),
      ),
      offer,
    ),
    h("aside", guidelines, recent),
  );
}

function nothingToLabel(empty) {
  if (!empty) return h("div.blank", h("p", "Loading…"));
  const link = /^https?:\/\//.test(empty.link) && h("a.button.primary", { href: empty.link }, "Continue");
  const wait = !empty.final && h("p.quiet", "The next question will appear here by itself.");
  return blank(empty.final ? "That is all" : "Nothing to label just now", h("p", empty.message), wait, link);
}

function savingState({ delay, unsaved, answered }) {
  if (delay)
    return h("span.bad", unsaved ? `${number(unsaved)} not saved yet. ` : "", `${delay} Trying again…`);
  if (unsaved) return h("span", "Saving…");
  return answered > 0 && h("span.good", `${number(answered)} saved`);
}

function givenRow({ item, label, skipped }, session) {
  const tag = skipped
    ? h("span.tag", "skipped")
    : label === null
      ? h("span.tag.unsure", "don't know")
      : h("span.tag.label", label);
  return h("li", eventBody(item.fields, session), tag);
}
