// The labelling view: one event at a time, beside the guidelines.

import { latestAnswers } from "./answers.js";
import { call } from "./api.js";
import { keyButton, labelChoices } from "./choices.js";
import { blank, fill, h, number, redraw, repeat } from "./dom.js";
import { eventBody } from "./event.js";
import { ItemQueue } from "./queue.js";
import { groupOffer } from "./offer.js";

const DOUBLE_CLICK_MILLISECONDS = 500;
const queues = new Map();

export const unsavedAnswers = () => [...queues.values()].reduce((sum, { unsaved }) => sum + unsaved, 0);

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
    if (!queues.has(oracle)) queues.set(oracle, new ItemQueue(oracle, session.role === "worker"));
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
  const stage = h("div.stage", {
    "aria-live": "polite",
    role: "region",
    "aria-label": "The event",
    tabindex: 0,
  });
  const saving = h("span.saving");
  const rules = h("section.guidelines");
  const recent = h("section.recent");
  const choices = labelChoices(session, (label) => queue.answer(label));
  const actions = {
    i: () => queue.answer(null),
    s: () => queue.skip(),
    u: () => queue.undo(),
    z: () => stage.querySelector(".picture")?.click(),
  };
  const undo = keyButton("button.plain", "u", "Undo", actions.u);
  const unsure = keyButton("button.unsure", "i", "I don't know", actions.i);
  const skip = keyButton("button.plain", "s", "Skip", actions.s);
  unsure.title =
    "The guidelines do not settle this. It goes to the shelf, to be decided with others like it.";
  skip.title = "Leave this one to someone else.";
  const answers = h("fieldset", choices.element);
  let shown;
  let upNext;
  let guidance;
  let clickedAt = -Infinity;
  const footer = h("footer", answers, h("div.others", unsure, skip, undo));
  footer.addEventListener("click", dropHastyClick, { capture: true });

  function draw() {
    const [item, next] = queue.items;
    const showing = item ?? JSON.stringify(queue.empty);
    if (showing !== shown) {
      fill(stage, item ? eventBody(item.fields, session) : nothingToLabel(queue.empty));
      stage.scrollTop = 0;
    }
    shown = showing;
    // Building the next event makes the browser fetch its images now.
    if (next && next !== upNext) eventBody(next.fields, session);
    upNext = next;
    answers.disabled = unsure.disabled = skip.disabled = !item;
    undo.disabled = !queue.mayUndo;
    fill(saving, savingState(queue));
    redraw(recent, queue.given.length > 0 && latestAnswers(queue, session));
  }

  /** The second half of a double tap would label an event that nobody has read. */
  function dropHastyClick(event) {
    if (!event.target.closest("button")) return;
    if (Date.now() - clickedAt < DOUBLE_CLICK_MILLISECONDS) event.stopPropagation();
    else clickedAt = Date.now();
    // With the focus on a button, a Space that is meant to scroll the next event would label it.
    if (event.detail) stage.focus({ preventScroll: true, focusVisible: false });
  }

  function onKey(event) {
    if (event.repeat && event.key === "Enter") event.preventDefault();
    if (event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.target.closest("input, select, textarea") || document.querySelector("dialog[open]")) return;
    const action = actions[event.key.toLowerCase()];
    action?.();
    if (action || choices.press(event.key)) event.preventDefault();
  }

  addEventListener("keydown", onKey, { signal });
  queue.addEventListener("change", draw, { signal });
  signal.addEventListener("abort", () => queue.leave());
  queue.enter();
  // A page that shows an item stays silent, so that the leases of someone who has walked away run out.
  repeat(1, signal, async () => queue.items.length || queue.empty?.final || queue.refill());
  const offer = session.may_browse && groupOffer(session, signal, readGuidelines);
  repeat(5, signal, readGuidelines);
  repeat(2, signal, () => queue.checkUndo());
  draw();

  async function readGuidelines() {
    const { guidelines, descriptions } = await call("session").catch(() => session);
    const state = JSON.stringify([guidelines, descriptions]);
    if (state === guidance) return;
    guidance = state;
    const isDescribedAnew = String(descriptions) !== String(session.descriptions);
    Object.assign(session, { guidelines, descriptions });
    if (isDescribedAnew) choices.draw();
    fill(rules, guidelineList(session));
  }

  return h(
    "div.desk",
    h(
      "div.work",
      h("section.card.item", h("header", h("h1", { dir: "auto" }, session.question), saving), stage, footer),
      offer,
    ),
    h("aside", rules, recent),
  );
}

function guidelineList({ guidelines, role }) {
  const lines = guidelines.flatMap((text) => text.trim().split(/\n+/));
  return [
    h("h2.name", "Guidelines", role === "decider" && h("a", { href: "#review/guidelines" }, "Edit")),
    lines.length
      ? h(
          "ul",
          lines.map((line) => h("li.prose", line)),
        )
      : h("p.quiet", "None yet."),
  ];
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
