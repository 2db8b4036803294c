// Finds recent events, says why each got its label, and lets a person give another.

import { call } from "./api.js";
import { complain, fill, h, notify } from "./dom.js";
import { eventBody, labelSelect, wordList } from "./event.js";

export function searchPanel(session) {
  const placeholder = "Words or an event's id";
  const box = h("input", {
    type: "search",
    "aria-label": "Search recent events",
    placeholder,
    maxlength: 500,
  });
  const results = h("ol.card.results");
  let asked = 0;

  async function search() {
    const turn = ++asked;
    const found = await call(`events?${new URLSearchParams({ text: box.value })}`);
    if (turn === asked)
      fill(results, found.length ? found.map(row) : h("li.quiet", "No recent event matches."));
  }

  async function correct(event_id, label) {
    await call("corrections", { event_id, label });
    notify(`Saved: ${event_id} is “${label}”.`);
    await search();
  }

  function row({ id, fields, label, source, confidence, why, telling_words }) {
    const sure =
      confidence === null || source === "queried" ? "" : ` · ${Math.floor(100 * confidence)}% sure`;
    const onsubmit = submitting((form) => correct(id, form.elements.label.value));
    return h(
      "li",
      h("div", eventBody(fields, session), h("p.why", why, " ", wordList(telling_words))),
      h(
        "div.record",
        label === null ? h("span.tag.unsure", "no label") : h("span.tag.label", label),
        h("span.quiet", source, sure),
        h("span.quiet", id),
      ),
      h(
        "form",
        { onsubmit },
        labelSelect(session.labels, "Correct to", { name: "label", required: true }),
        h("button", "Save"),
      ),
    );
  }

  search().catch(complain);
  const form = h(
    "form",
    { role: "search", onsubmit: submitting(search) },
    box,
    h("button.primary", "Search"),
  );
  return h("section.search", h("header", h("h2", "Recent events"), form), results);
}

const submitting = (work) => (event) => {
  event.preventDefault();
  work(event.target).catch(complain);
};
