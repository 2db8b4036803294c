// Labels and words, as small tags and as a choice.

import { entries } from "./api.js";
import { h } from "./dom.js";

export const choicesText = (choices) => choices.join("; ") || "no tags";

/** A name, a list of tags, or the answers to several questions in the task's order, in one line. */
export const labelText = (label, { questions }) =>
  questions.map(({ name }) => (name ? `${name}: ` : "") + choicesText(choicesOf(label, name))).join(" | ");

/** The names that a label gives to one question, if it answers it. A task's only question has no name. */
export function choicesOf(label, question) {
  const choice = question && label ? new Map(entries(label)).get(question) : label;
  return choice == null ? undefined : [choice].flat();
}

export const labelTag = (label, session, otherwise = "don't know") =>
  label === null ? h("span.tag.unsure", otherwise) : h("span.tag.label", labelText(label, session));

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
