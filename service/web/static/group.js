// A screenful of one group, and the form that settles it.

import { call } from "./api.js";
import { counted, fill, h, notify, number } from "./dom.js";
import { eventBody, labelSelect, wordList } from "./event.js";

export const SCREENFUL = 12;
const WORDS = 6;
const MORE = 100;

/** Lists are polled with a few events of each group. This fetches those that hold these events, as one. */
export async function wholeGroup(eventIds) {
  const { groups } = await call("groups");
  const parts = groups.filter(({ events }) => events.some(({ id }) => eventIds.includes(id)));
  if (!parts.length) return null;
  const words = parts.flatMap((part) => part.words.slice(0, Math.ceil(WORDS / parts.length)));
  return { words: [...new Set(words)], events: parts.flatMap(({ events }) => events) };
}

/** The screenful comes first. It spans the group, since the most typical events alone would hide the strays. */
function screenfulFirst(events) {
  const places = Array.from({ length: SCREENFUL }, (_, step) =>
    Math.floor((step * events.length) / SCREENFUL),
  );
  return [...new Set([...places.map((place) => events[place]), ...events])];
}

export function groupPanel(group, session, onDecided) {
  const decides = session.role === "decider";
  const events = screenfulFirst(group.events);
  const ticked = new Set(events.map(({ id }) => id));
  const examples = h("ul.examples");
  const more = h("button.plain.more", { onclick: () => reveal(MORE) });
  const submit = h("button.primary");
  // One id for the life of the form, so that a second click or a retry counts once.
  const id = crypto.getRandomValues(new BigUint64Array(1))[0].toString(36);

  function example(event) {
    const onchange = ({ target }) => {
      ticked[target.checked ? "add" : "delete"](event.id);
      count();
    };
    const box = decides && h("input", { type: "checkbox", checked: true, onchange });
    return h("li", h("label", box, eventBody(event.fields, session)));
  }

  function reveal(howMany) {
    const start = examples.childElementCount;
    examples.append(...events.slice(start, start + howMany).map(example));
    const left = events.length - examples.childElementCount;
    more.hidden = left === 0;
    fill(more, `Show ${number(left)} more`, decides && ", ticked too");
  }

  function count() {
    submit.disabled = ticked.size === 0;
    fill(submit, `Decide ${counted(ticked.size, "event")}`);
  }

  async function decide(event) {
    event.preventDefault();
    const { label, reason } = Object.fromEntries(new FormData(event.target));
    submit.disabled = true;
    try {
      await call("decisions", { id, event_ids: [...ticked], label, reason });
      notify(`Decided: ${counted(ticked.size, "event")} as “${label}”.`);
      onDecided();
    } catch (error) {
      fill(trouble, error.message);
      count();
    }
  }

  const trouble = h("p.bad", { role: "alert" });
  const reason = {
    name: "reason",
    "aria-label": "Reason",
    required: true,
    maxlength: 500,
    autocomplete: "off",
  };
  const form = h(
    "form.decide",
    { onsubmit: decide },
    labelSelect(session.labels, "Label", { name: "label", required: true }),
    h("input", { ...reason, placeholder: "Why? This becomes a guideline." }),
    submit,
    trouble,
  );
  reveal(SCREENFUL);
  count();
  return h(
    "div.group",
    h(
      "header",
      h("h2", counted(events.length, "similar event")),
      wordList(group.words),
      h(
        "p.quiet",
        decides
          ? "Untick what does not belong. The rest get one label."
          : "Does a rule come to mind? Tell someone who may decide groups.",
      ),
    ),
    examples,
    more,
    decides && form,
  );
}
