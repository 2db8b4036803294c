// Where a person gives a label: one name, any number of tags, or an answer to each of several questions.

import { Choices } from "./choices.js";
import { fill, h, modal, redraw } from "./dom.js";
import { isChord, keyButton } from "./keys.js";
import { choicesOf, choicesText, labelTag } from "./tags.js";

/** Opens the picker in a dialog, with `value` chosen. It gives the label, or undefined if it is closed. */
export function askLabel(session, title, value) {
  return new Promise((resolve) => {
    const picker = new LabelPicker(session.questions, (label) => {
      resolve(label);
      dialog.close();
    });
    picker.start({ value });
    const dialog = modal(title, picker.element);
    dialog.addEventListener("keydown", (event) => picker.press(event) && event.preventDefault());
    dialog.addEventListener("close", () => resolve(undefined));
    // The second half of a double click on whatever opened it must choose nothing.
    let isClicked = false;
    const dropSecondHalf = (event) => (isClicked ||= event.detail < 2) || event.stopPropagation();
    dialog.addEventListener("click", dropSecondHalf, { capture: true });
    picker.element.focus();
  });
}

/** For a form: a button that shows the label and opens the picker. `value` is undefined until one is chosen. */
export function labelField(session, { title, value, onchange }) {
  const element = h("button", { type: "button", "aria-haspopup": "dialog", onclick: ask });
  const draw = () =>
    fill(element, value === undefined ? `${title}…` : [`${title}: `, labelTag(value, session)]);

  async function ask() {
    const label = await askLabel(session, title, value);
    if (label === undefined) return;
    field.value = label;
    onchange?.(label);
  }

  const field = {
    element,
    get value() {
      return value;
    },
    set value(label) {
      value = label;
      draw();
    },
  };
  draw();
  return field;
}

export class LabelPicker {
  element = h("div.picker", { tabindex: -1, role: "group", "aria-label": "Labels" });
  #questions;
  #onPick;
  #choices;
  #steps = h("ol.steps");
  #heading = h("h2", { dir: "auto", "aria-live": "polite" });
  #body = h("div");
  #end = h("div.end");
  #shortlist = [];
  /** For each question: the names that are chosen, or undefined until it is answered. */
  #draft = [];
  #step = 0;

  constructor(questions, onPick) {
    [this.#questions, this.#onPick] = [questions, onPick];
    this.#choices = questions.map((question) => new Choices(question, (label) => this.#choose(label)));
    fill(this.element, questions[0].name ? [this.#steps, this.#heading] : null, this.#body, this.#end);
    // With the focus on a button, the Enter or Space that follows a click would press it again.
    const onclick = ({ detail, target }) => detail && target.closest("button") && this.#takeFocus();
    this.element.addEventListener("click", onclick);
  }

  get isSearching() {
    return this.#choices[this.#step].isSearching;
  }

  get searchText() {
    return this.#choices[this.#step].searchText;
  }

  /** Begin on an event. The `shortlist` has a list of names for each question. */
  start({ shortlist = [], value } = {}) {
    this.#shortlist = shortlist;
    this.#draft = this.#questions.map(({ name, labels }) =>
      choicesOf(value, name)?.filter((label) => labels.includes(label)),
    );
    this.#goTo(0);
  }

  /** Returns whether there was an earlier question to go back to. */
  back() {
    if (this.#step === 0) return false;
    this.#goTo(this.#step - 1);
    return true;
  }

  /** Returns whether the key is used up. */
  press(event) {
    const { key, target, repeat } = event;
    if (isChord(event) || event.isComposing) return false;
    if (key === "Backspace" && !this.isSearching) return this.back();
    if (this.#choices[this.#step].press(event)) {
      // Or an Enter that is meant to save these tags would press whatever had the focus.
      if (/^\d$/.test(key)) this.#takeFocus();
      return true;
    }
    if (key !== "Enter") return false;
    if (repeat) return true;
    if (target.closest("button, a, summary") || !this.#mayGoOn) return false;
    this.#goOn();
    return true;
  }

  get #mayGoOn() {
    return this.#questions[this.#step].multiple || this.#draft[this.#step]?.length > 0;
  }

  #choose(label) {
    const { multiple, labels } = this.#questions[this.#step];
    const before = this.#draft[this.#step] ?? [];
    const isChosen = (each) => (each === label) !== (multiple && before.includes(each));
    this.#draft[this.#step] = labels.filter(isChosen).sort();
    if (multiple) this.#goTo(this.#step);
    else this.#goOn();
  }

  #goOn() {
    this.#draft[this.#step] ??= [];
    const isOpen = ({ multiple }, step) => !(multiple ? this.#draft[step] : this.#draft[step]?.length);
    const next = this.#step + 1 < this.#questions.length ? this.#step + 1 : this.#questions.findIndex(isOpen);
    if (next >= 0) return this.#goTo(next);
    const choice = ({ name, multiple }, step) => [name, multiple ? this.#draft[step] : this.#draft[step][0]];
    const choices = this.#questions.map(choice);
    this.#onPick(this.#questions[0].name ? Object.fromEntries(choices) : choices[0][1]);
  }

  #goTo(step) {
    const hadFocus = this.element.contains(document.activeElement);
    this.#choices[this.#step].leaveSearch();
    this.#step = step;
    const choices = this.#choices[step];
    choices.show(this.#shortlist[step] ?? [], this.#draft[step] ?? []);
    if (!choices.element.parentNode) {
      fill(this.#body, choices.element);
      fill(this.#heading, this.#questions[step].text);
    }
    redraw(
      this.#steps,
      this.#questions.map((_, each) => this.#stepButton(each)),
    );
    redraw(this.#end, this.#endButton());
    if (hadFocus && !this.element.contains(document.activeElement)) this.#takeFocus();
  }

  #stepButton(step) {
    const attributes = {
      type: "button",
      onclick: () => this.#goTo(step),
      "aria-current": step === this.#step && "step",
      "data-key": `step${step}`,
    };
    const chosen = this.#draft[step];
    const answer = chosen && [": ", h("b", choicesText(chosen))];
    return h("li", h("button.plain", attributes, this.#questions[step].name, answer));
  }

  #endButton() {
    const [chosen, isLast] = [this.#draft[this.#step], this.#step === this.#questions.length - 1];
    if (!this.#mayGoOn || !(this.#questions[this.#step].multiple || this.#questions.length > 1)) return null;
    const title = chosen?.length ? `${isLast ? "Save" : "Next"}: ${choicesText(chosen)}` : "None of these";
    return keyButton("button.primary", "Enter", { onclick: () => this.#goOn() }, title);
  }

  #takeFocus() {
    this.element.focus({ preventScroll: true });
  }
}
