// One or more groups of the shelf, opened as one, with the form that settles them. It follows the shelf.

import { call, randomId } from "./api.js";
import { read } from "./away.js";
import { counted, fill, h, notify, number, redraw, submitting } from "./dom.js";
import { eventBody } from "./event.js";
import { labelField } from "./picker.js";
import { labelText, wordList } from "./tags.js";
import { roughly } from "./wording.js";

export const SCREENFUL = 12;
const WORDS = 6;
const MORE = 100;

const total = (events) => events.reduce((sum, { count }) => sum + count, 0);

/** The shelf with all its events. Lists are polled with only a few of each group. */
export const wholeShelf = (finer = false) => read(`groups?finer=${finer}`);

export const holding = (shelf, listed) =>
  shelf.groups.filter(({ events }) =>
    events.some(({ id }) => listed.some((each) => each.events[0].id === id)),
  );

/** Groups have no lasting name. One goes on as those that share most of the smaller one's events with it. */
function successors(part, groups) {
  const earlier = new Set(part.events.map(({ id }) => id));
  const shared = (events) => events.filter(({ id }) => earlier.has(id)).length;
  return groups.filter(({ events }) => 2 * shared(events) > Math.min(events.length, earlier.size));
}

/** The screenful comes first. It spans the group, since the most typical events alone would hide the strays. */
function screenfulFirst(events) {
  const places = Array.from({ length: SCREENFUL }, (_, step) =>
    Math.floor((step * events.length) / SCREENFUL),
  );
  return [...new Set([...places.map((place) => events[place]), ...events])];
}

/** What is typed and unticked belongs to one panel, so that it can never decide another group. */
export class GroupPanel {
  #session;
  #events = [];
  #unticked = new Set();
  #shown = SCREENFUL;
  /** Kept, so that a change of the shelf fetches no image again. */
  #bodies = new Map();
  #header = h("header");
  #examples = h("ul.examples");
  #more = h("button.plain.more", { onclick: () => this.#reveal(MORE) });
  #submit = h("button.primary");
  #cost = h("p.quiet.cost");

  constructor(shelf, parts, session, onDecided) {
    this.#session = session;
    this.element = h(
      "div.group",
      this.#header,
      this.#examples,
      this.#more,
      this.#decides && this.#form(onDecided),
    );
    this.show(shelf, parts);
  }

  get #decides() {
    return this.#session.role === "decider";
  }

  /** Returns false if the group with which it was opened is gone. */
  follow(shelf) {
    const later = this.parts.map((part) => successors(part, shelf.groups));
    if (later[0].length) this.show(shelf, [...new Set(later.flat())]);
    return later[0].length > 0;
  }

  /** Events that are on the screen keep their places, and new ones come last. */
  show(shelf, parts) {
    this.parts = parts;
    const now = new Map(
      screenfulFirst(parts.flatMap(({ events }) => events)).map((event) => [event.id, event]),
    );
    const staying = parts.length === 1 ? this.#events.filter(({ id }) => now.has(id)) : [];
    this.#events = [...new Set([...staying.map(({ id }) => now.get(id)), ...now.values()])];
    const words = parts.flatMap((part) => part.words.slice(0, Math.ceil(WORDS / parts.length)));
    fill(
      this.#header,
      h("h2", counted(total(this.#events), "similar event")),
      wordList([...new Set(words)]),
      h(
        "p.quiet",
        this.#decides
          ? "Untick what does not belong. The rest get one label."
          : "Does a rule come to mind? Tell someone who may decide groups.",
      ),
    );
    this.showCost(shelf.cost);
    this.#reveal(0);
  }

  showCost(cost) {
    fill(this.#cost, costInWords(cost));
  }

  #ticked() {
    return this.#events.filter(({ id }) => !this.#unticked.has(id));
  }

  #reveal(howMany) {
    this.#shown += howMany;
    redraw(this.#examples, this.#events.slice(0, this.#shown).map(this.#example, this));
    const left = this.#events.length - this.#shown;
    this.#more.hidden = left <= 0;
    fill(this.#more, `Show ${number(left)} more`, this.#decides && ", ticked too");
    this.#count();
  }

  #example(event) {
    const onchange = ({ target }) => {
      this.#unticked[target.checked ? "delete" : "add"](event.id);
      this.#count();
    };
    const box = { type: "checkbox", checked: !this.#unticked.has(event.id), onchange, "data-key": event.id };
    const key = JSON.stringify([event.id, event.fields]);
    if (!this.#bodies.has(key)) this.#bodies.set(key, eventBody(event.fields, this.#session));
    const copies = event.count > 1 && h("span.tag", { title: "Identical events" }, `×${number(event.count)}`);
    return h("li", h("label", this.#decides && h("input", box), this.#bodies.get(key), copies));
  }

  #count() {
    this.#submit.disabled = this.#ticked().length === 0;
    fill(this.#submit, `Decide ${counted(total(this.#ticked()), "event")}`);
  }

  #form(onDecided) {
    // One id for the life of the form, so that a retry counts once.
    const id = randomId();
    const picker = labelField(this.#session, { title: "Label", onchange: () => reason.focus() });
    const placeholder = "Why? This becomes a guideline.";
    const reason = h("input", { "aria-label": "Reason", maxlength: 500, autocomplete: "off", placeholder });
    const trouble = h("p.bad", { role: "alert" });

    const askFor = (field, message) => {
      fill(trouble, message);
      field.focus();
    };
    const decide = async () => {
      if (picker.value === undefined) return askFor(picker.element, "Choose a label.");
      if (!reason.value.trim())
        return askFor(reason, "Give a reason. Every labeller will see it as a guideline.");
      const [label, event_ids] = [picker.value, this.#ticked().map((each) => each.id)];
      try {
        await call("decisions", { id, event_ids, label, reason: reason.value });
      } catch (error) {
        return fill(trouble, error.message);
      }
      // Some may have left the shelf meanwhile, so the count is the service's.
      const { size } = (await read("decisions")).find((decision) => decision.id === id);
      notify(`Decided: ${counted(size, "event")} as “${labelText(label, this.#session)}”.`);
      onDecided();
    };
    return h(
      "form.decide",
      { onsubmit: submitting(decide) },
      picker.element,
      reason,
      this.#submit,
      trouble,
      this.#cost,
    );
  }
}

export function costInWords({ held, checks }) {
  const parts = [
    held > 0 && `up to ${counted(held, "answer")} about similar events that are waiting`,
    checks > 0 &&
      `up to about ${roughly(checks)} answers to check the model's labels again, if any of them change`,
  ].filter(Boolean);
  if (!parts.length) return "This costs no answers.";
  return `At worst, this costs ${parts.join(", and ")}. The real cost is often far lower.`;
}
