// Shows an event: every field, nested as it is and in its own order.

import { entries } from "./api.js";
import { fill, h, number } from "./dom.js";
import { imageSource, picture } from "./picture.js";

const MAX_LISTED = 12;
const MAX_FIELDS = 100;
const SENTENCE_LENGTH = 80;
const PARAGRAPH_LENGTH = 400;

/** A keyboard can scroll only what it can reach. */
const overflow = new ResizeObserver((resized) => {
  for (const { target } of resized) if (target.scrollHeight > target.clientHeight + 1) target.tabIndex = 0;
});

/** The images of an event that `isLarge` are fetched at once. Others' are small, and wait until they are seen. */
export function eventBody(fields, session, { isLarge = false } = {}) {
  const parts = layOut(named(fields, ""), { ...session, isLarge });
  const body = h("div.event", parts.length ? parts : h("p.quiet", "This event has no field to show."));
  body.classList.toggle("several", body.querySelectorAll(".passage").length > 1);
  body.classList.toggle("album", body.querySelectorAll("figure").length > 1);
  overflow.observe(body);
  return body;
}

/** One line that brings the event back to mind. */
export function gist(fields, session) {
  const body = h("div", layOut(named(fields, ""), session));
  const words = [...body.querySelectorAll("dt, dd")].map((part) => part.textContent).join(" ");
  return body.querySelector(".passage p")?.textContent ?? body.querySelector("img") ?? words;
}

/** The `path` is how the task file would name the field, so it leaves out places in an array. */
function named(value, path) {
  const fields = Array.isArray(value)
    ? value.map((inner, place) => ({ name: String(place + 1), path, value: inner }))
    : entries(value).map(([name, inner]) => ({ name, path: `${path}${name}.`, value: inner }));
  return fields.filter((field) => field.value !== null && field.value !== "");
}

/** Short values that follow one another share a row, and so do images. */
function layOut(fields, session) {
  const parts = [];
  for (const part of fields.slice(0, MAX_FIELDS).map((field) => show(field, session))) {
    const row = part.matches(".field") ? "dl.fields" : part.matches("figure") && "div.pictures";
    if (!row) parts.push(part);
    else if (parts.at(-1)?.matches(row)) parts.at(-1).append(part);
    else parts.push(h(row, part));
  }
  const rest = fields.slice(MAX_FIELDS);
  return rest.length
    ? [...parts, folded(`${number(rest.length)} more fields`, () => layOut(rest, session))]
    : parts;
}

function show({ name, path, value }, session) {
  if (Array.isArray(value) && value.every((each) => typeof each === "number")) {
    if (value.length <= MAX_LISTED) return short(name, value.join(", "));
    return folded(`${name}: ${number(value.length)} numbers`, () => h("p.numbers", value.join(", ")));
  }
  if (typeof value === "object")
    return h("div.branch", h("span.name", name), layOut(named(value, path), session));
  const text = String(value);
  const isAmong = (fields) => fields.some((field) => path.startsWith(`${field}.`));
  const source = imageSource(text, isAmong(session.image_fields), session.image_origins);
  if (source) return picture(source, name, session.isLarge);
  if (!isAmong(session.text_fields) && text.length <= SENTENCE_LENGTH) return short(name, text);
  return h(
    "div.passage",
    h("span.name", name),
    h(text.length > PARAGRAPH_LENGTH ? "p.prose.long" : "p.prose", text),
  );
}

const short = (name, text) => h("div.field", h("dt", name), h("dd.prose", text));

function folded(summary, content) {
  const inside = h("div");
  return h("details", { ontoggle: () => fill(inside, content()) }, h("summary", summary), inside);
}
