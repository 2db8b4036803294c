// Shows an event: its text first, then its images, then the other fields.

import { h, number } from "./dom.js";

const INLINE_IMAGE = /^data:image\/(png|jpeg|gif|webp|avif);base64,/;
const MAX_NUMBERS = 12;
const MAX_FIELDS = 100;
const SENTENCE_LENGTH = 80;
const PARAGRAPH_LENGTH = 400;

export function eventBody(fields, session) {
  const { texts, images, others } = sortFields(fields, session);
  const hidden = others.length - MAX_FIELDS;
  return h(
    "div.event",
    texts.map(([name, text]) =>
      h(
        "div.passage",
        texts.length > 1 && h("span.name", name),
        h(text.length > PARAGRAPH_LENGTH ? "p.long" : "p", { dir: "auto" }, text),
      ),
    ),
    images.map(([name, src]) => h("img", { src, alt: name })),
    others.length > 0 &&
      h(
        "dl.fields",
        others
          .slice(0, MAX_FIELDS)
          .map(([name, text]) => h("div", h("dt", name), h("dd", { dir: "auto" }, text))),
        hidden > 0 && h("div", h("dt", `and ${number(hidden)} more`)),
      ),
    texts.length + images.length + others.length === 0 && h("p.quiet", "This event has no field to show."),
  );
}

function sortFields(fields, { text_fields, image_origins }) {
  const sorted = { texts: [], images: [], others: [] };
  for (const [name, value] of Object.entries(fields).flatMap(flatten)) {
    const isImage =
      INLINE_IMAGE.test(value) || image_origins.some((origin) => value.startsWith(`${origin}/`));
    const isText = text_fields.some((field) => name === field || name.startsWith(`${field}.`));
    const kind = isImage ? "images" : isText || value.length > SENTENCE_LENGTH ? "texts" : "others";
    sorted[kind].push([name, value]);
  }
  return sorted;
}

/** Pairs of a dotted name and a string. An embedding is of no use to a reader, so it is only counted. */
function flatten([name, value]) {
  if (value === null || value === "") return [];
  if (typeof value !== "object") return [[name, String(value)]];
  const values = Object.values(value);
  if (values.every((each) => typeof each === "number")) {
    if (values.length > MAX_NUMBERS) return [[name, `${number(values.length)} numbers`]];
    if (Array.isArray(value)) return flatten([name, value.join(", ")]);
  }
  return Object.entries(value).flatMap(([key, inner]) => flatten([`${name}.${key}`, inner]));
}

export const wordList = (words) =>
  h(
    "span.words",
    words.map((word) => h("span.word", word)),
  );

/** The choice of a label, with nothing chosen at first. */
export function labelSelect(labels, prompt, attributes) {
  const options = labels.map((label) => h("option", { value: label }, label));
  return h(
    "select",
    { "aria-label": prompt, ...attributes },
    h("option", { value: "" }, `${prompt}…`),
    options,
  );
}
