// Labels and words, as small tags and as a choice.

import { entries } from "./api.js";
import { h } from "./dom.js";

/** A name, a list of tags, or the answers to several questions, in one line. */
export function labelText(label) {
  if (typeof label === "string") return label;
  if (Array.isArray(label)) return label.join("; ") || "no tags";
  return entries(label)
    .map(([question, choice]) => `${question}: ${labelText(choice)}`)
    .join(" | ");
}

/** The names that a label gives to one question, if it answers it. A task's only question has no name. */
export function choicesOf(label, question) {
  const choice = question && label ? new Map(entries(label)).get(question) : label;
  return choice == null ? undefined : [choice].flat();
}

export const labelTag = (label, otherwise = "don't know") =>
  label === null ? h("span.tag.unsure", otherwise) : h("span.tag.label", labelText(label));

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
