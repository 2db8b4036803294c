// What proposing a label and changing one have in common: the dialog, and the fields of a new label.

import { fill, h, modal, submitting } from "./dom.js";

/** A failure is shown in the dialog, and loses nothing that was typed. It closes once `send` returns true. */
export function formDialog(title, content, verb, send) {
  const trouble = h("p.bad", { role: "alert" });
  const button = h("button.primary", verb);
  const onsubmit = submitting(async () => {
    fill(trouble);
    try {
      if (await send(button)) dialog.close();
    } catch (error) {
      fill(trouble, error.message);
    }
  });
  // A key that is held down must not take a second step too.
  const onkeydown = (event) => event.repeat && event.key === "Enter" && event.preventDefault();
  const form = h(
    "form.label-form",
    { onsubmit, onkeydown, oninput: () => fill(trouble) },
    content,
    trouble,
    button,
  );
  const dialog = modal(title, form);
  dialog.classList.add("narrow");
  form.querySelector("input, select, button").focus();
  form.querySelector("input")?.select();
  return { form, button };
}

export const field = (title, control) => h("label", h("span", title), control);

export const nameBox = (value) =>
  h("input", { value, required: true, maxlength: 200, dir: "auto", autocomplete: "off" });

export const tidy = (text) => text.trim().replace(/\s+/g, " ");

/** Those of `[[questions]]`. A task's only question has none. */
export const questionNames = ({ questions }) => questions.map(({ name }) => name).filter(Boolean);

/** The start of a flat name that says which question it belongs to. It is empty if there is only one. */
export const prefixOf = (name, questions) =>
  questions.map((question) => `${question}/`).find((prefix) => name.startsWith(prefix)) ?? "";

/** `label` gives the flat name, and `words` what was typed under `wordsTitle`. */
export function labelFields(questions, flatName, wordsTitle, text = "") {
  const prefix = prefixOf(flatName, questions);
  const option = (question) =>
    h("option", { value: `${question}/`, selected: `${question}/` === prefix }, question);
  const question = h("select", questions.map(option));
  const name = nameBox(flatName.slice(prefix.length));
  const words = h("input", { value: text, maxlength: 1000, dir: "auto", autocomplete: "off" });
  return {
    elements: [
      field("Name", name),
      questions.length > 0 && field("Question", question),
      field(wordsTitle, words),
    ],
    label: () => question.value + tidy(name.value),
    words: () => words.value,
  };
}
