// Searches every answered, shelved and recent event.

import { query } from "./api.js";
import { read } from "./away.js";
import { complain, counted, fill, h, submitting } from "./dom.js";
import { PAGE, pagedList } from "./paging.js";
import { resultRow } from "./result.js";
import { select } from "./tags.js";
import { SOURCES } from "./wording.js";

export function historyView(session, signal) {
  let wanted = {};
  const page = (last) => read(`events?${query({ ...wanted, before: last?.number, limit: PAGE })}`);
  const results = pagedList(page, (found) => resultRow(found, session), "No event matches.");

  function search() {
    const { since, until, ...rest } = Object.fromEntries(new FormData(form));
    wanted = {
      ...rest,
      since: since && seconds(`${since}T00:00`),
      until: until && seconds(`${until}T24:00`),
    };
    results.start();
  }

  const labelFilter = () => select(session.labels, "Label", { name: "label" }, "Any label");
  const labels = labelFilter();
  const followLabels = () => {
    const { value } = labels;
    fill(labels, [...labelFilter().options]).value = session.labels.includes(value) ? value : "";
    if (labels.value !== value) search();
  };
  addEventListener("sessionchanged", followLabels, { signal });
  const people = select([], "Person", { name: "by" }, "Anyone");
  const day = (title, name) => h("label", title, h("input", { type: "date", name, max: "9999-12-31" }));
  const box = { type: "search", name: "text", placeholder: "Words or an event's id", maxlength: 500 };
  const form = h(
    "form.search",
    { role: "search", onsubmit: submitting(async () => search()) },
    h("div.wanted", h("input", { ...box, "aria-label": "Search events" }), h("button.primary", "Search")),
    h(
      "div.filters",
      { onchange: search },
      labels,
      select(SOURCES, "Source", { name: "source" }, "Any source"),
      people,
      day("From", "since"),
      day("To", "until"),
    ),
  );
  read("people").then(
    (names) => people.append(...names.map((name) => h("option", { value: name }, name))),
    complain,
  );
  const gap = h("p.quiet");
  read("overview").then(({ unrecorded }) => fill(gap, unrecorded > 0 && unsearched(unrecorded)), complain);
  search();
  return [h("header.title", h("h1", "History"), gap), form, results.element];
}

const unsearched = (rows) =>
  `Search leaves out ${counted(rows, "row")} of the file. They join once asked about or labelled.`;
const seconds = (localTime) => new Date(localTime).getTime() / 1000;
