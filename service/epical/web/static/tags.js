// Labels and words, as small tags and as a choice.

import { h } from "./dom.js";

export const labelTag = (label, otherwise = "don't know") =>
  label === null ? h("span.tag.unsure", otherwise) : h("span.tag.label", label);

export const wordList = (words) =>
  h(
    "span.words",
    words.map((word) => h("span.word", word)),
  );

/** A choice among `[value, title]` pairs or plain values, with nothing chosen at first. */
export function select(choices, prompt, attributes, blank = `${prompt}…`) {
  const option = ([value, title]) => h("option", { value }, title);
  const pairs = choices.map((choice) => (Array.isArray(choice) ? choice : [choice, choice]));
  return h("select", { "aria-label": prompt, ...attributes }, [["", blank], ...pairs].map(option));
}
