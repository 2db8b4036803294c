// A screenful of one group, and the form that settles it.

import { call, randomId } from "./api.js";
import { counted, fill, h, notify, number } from "./dom.js";
import { eventBody } from "./event.js";
import { select, wordList } from "./tags.js";

export const SCREENFUL = 12;
const WORDS = 6;
const MORE = 100;
/** What has been typed and unticked outlasts the panel, which is built anew when another group is ticked. */
const draft = { label: "", reason: "", unticked: new Set() };

const total = (events) => events.reduce((sum, { count }) => sum + count, 0);

/** Lists are polled with a few events of each group. This fetches those that hold these events, as one. */
export async function wholeGroup(eventIds, finer = false) {
  const { groups } = await call(`groups?finer=${finer}`);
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
  const ticked = () => events.filter(({ id }) => !draft.unticked.has(id));
  const examples = h("ul.examples");
  const more = h("button.plain.more", { onclick: () => reveal(MORE) });
  const submit = h("button.primary");
  // One id for the life of the form, so that a second click or a retry counts once.
  const id = randomId();

  function example(event) {
    const onchange = ({ target }) => {
      draft.unticked[target.checked ? "delete" : "add"](event.id);
      count();
    };
    const box = decides && h("input", { type: "checkbox", checked: !draft.unticked.has(event.id), onchange });
    const copies = event.count > 1 && h("span.tag", { title: "Identical events" }, `×${number(event.count)}`);
    return h("li", h("label", box, eventBody(event.fields, session), copies));
  }

  function reveal(howMany) {
    const start = examples.childElementCount;
    examples.append(...events.slice(start, start + howMany).map(example));
    const left = events.length - examples.childElementCount;
    more.hidden = left === 0;
    fill(more, `Show ${number(left)} more`, decides && ", ticked too");
  }

  function count() {
    submit.disabled = ticked().length === 0;
    fill(submit, `Decide ${counted(total(ticked()), "event")}`);
  }

  async function decide(event) {
    event.preventDefault();
    const { label, reason } = draft;
    submit.disabled = true;
    try {
      await call("decisions", { id, event_ids: ticked().map((each) => each.id), label, reason });
      // Some may have left the shelf meanwhile, so the count is the service's.
      const { size } = (await call("decisions")).find((decision) => decision.id === id);
      notify(`Decided: ${counted(size, "event")} as “${label}”.`);
      Object.assign(draft, { label: "", reason: "", unticked: new Set() });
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
    { onsubmit: decide, oninput: ({ target }) => (draft[target.name] = target.value) },
    select(session.labels, "Label", { name: "label", required: true }),
    h("input", { ...reason, placeholder: "Why? This becomes a guideline." }),
    submit,
    trouble,
  );
  form.elements.label.value = draft.label;
  form.elements.reason.value = draft.reason;
  reveal(SCREENFUL);
  count();
  return h(
    "div.group",
    h(
      "header",
      h("h2", counted(total(events), "similar event")),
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
