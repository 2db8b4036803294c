// The card on which one event is shown and answered, and its keys.

import { isSearched } from "./choices.js";
import { blank, fill, h, notify, number } from "./dom.js";
import { eventBody } from "./event.js";
import { isChord, keyButton } from "./keys.js";
import { LabelPicker } from "./picker.js";
import { proposeButton } from "./propose.js";

const DOUBLE_CLICK_MILLISECONDS = 500;
/** By key, as shares of the height that is in view. */
const SCROLLS = { ArrowDown: 0.2, ArrowUp: -0.2, PageDown: 0.85, PageUp: -0.85, " ": 0.85 };

export function itemCard(session, queue, signal) {
  const stage = h("div.stage", {
    "aria-live": "polite",
    role: "region",
    "aria-label": "The event",
    tabindex: 0,
  });
  const heading = h("h1", { dir: "auto" });
  const saving = h("span.saving");
  const answers = h("fieldset");
  const others = h("div.others");
  const footer = h("footer", answers, others);
  const commands = {
    unsure: { letter: "i", sign: "?", run: () => queue.answer(null) },
    skip: { letter: "s", sign: ">", run: () => queue.skip() },
    undo: { letter: "u", sign: "<", run: () => picker.back() || queue.undo() },
    zoom: { letter: "z", sign: "+", run: () => stage.querySelector(".picture")?.click() },
  };
  const propose = proposeButton(session, () => picker.searchText);
  const bodies = new WeakMap();
  let picker, unsure, skip, undo, asked, lettersSearch, shown;
  let clickedAt = -Infinity;

  function drawQuestions() {
    fill(heading, session.question);
    if (asked === JSON.stringify(session.questions)) return;
    if (asked) notify("The labels have changed. Look at their keys again.");
    asked = JSON.stringify(session.questions);
    lettersSearch = session.questions.some(isSearched);
    picker = new LabelPicker(session.questions, (label) => queue.answer(label));
    picker.start({ shortlist: queue.items[0]?.shortlist });
    const button = (selector, { letter, sign, run }, name, title) =>
      keyButton(selector, lettersSearch ? sign : letter, { onclick: run, title }, name);
    const shelf =
      "The guidelines do not settle this. It goes to the shelf, to be decided with others like it.";
    unsure = button("button.unsure", commands.unsure, "I don't know", shelf);
    skip = button("button.plain", commands.skip, "Skip", "Leave this one to someone else.");
    undo = button("button.plain", commands.undo, "Undo");
    fill(answers, picker.element);
    fill(others, unsure, skip, propose, undo);
    draw();
  }

  function draw() {
    const [item, next] = queue.items;
    const showing = item ?? JSON.stringify(queue.empty);
    if (showing !== shown) {
      fill(stage, item ? bodyOf(item) : nothingToLabel(queue.empty));
      stage.scrollTop = 0;
      // A search or a long list of labels may have moved the page, and nobody should answer unseen.
      if (item) stage.scrollIntoView({ block: "nearest" });
      picker.start({ shortlist: item?.shortlist });
    }
    shown = showing;
    if (next) bodyOf(next); // Its images are fetched now.
    answers.disabled = unsure.disabled = skip.disabled = !item;
    undo.disabled = !queue.mayUndo;
    fill(saving, savingState(queue));
  }

  function bodyOf(item) {
    if (!bodies.has(item)) bodies.set(item, eventBody(item.fields, session, { isLarge: true }));
    return bodies.get(item);
  }

  /** The second half of a double tap would answer a question that nobody has read. Ticking a tag is no answer. */
  function dropHastyClick(event) {
    const button = event.target.closest("button");
    if (!button || !event.detail) return;
    if (Date.now() - clickedAt < DOUBLE_CLICK_MILLISECONDS) event.stopPropagation();
    else if (button.ariaPressed === null) clickedAt = Date.now();
    // With the focus on a button, a Space that is meant to scroll the next event would press it.
    stage.focus({ preventScroll: true, focusVisible: false });
  }

  function scroll({ key, target, shiftKey }) {
    const isControls = !key.startsWith("Page") && target.closest("input, .picker :is(button, summary)");
    const pressesButton = key === " " && target.closest("button, summary");
    if (!SCROLLS[key] || isControls || pressesButton || stage.scrollHeight <= stage.clientHeight + 1)
      return false;
    stage.scrollBy(0, (shiftKey ? -1 : 1) * SCROLLS[key] * stage.clientHeight);
    return true;
  }

  /** Where typing searches the labels, no letter is a command. */
  function obey({ key, repeat }) {
    const isKey = ({ letter, sign }) => key === sign || (!lettersSearch && key.toLowerCase() === letter);
    const command = !picker.isSearching && Object.values(commands).find(isKey);
    if (command && !repeat) command.run();
    return Boolean(command);
  }

  function onKey(event) {
    const { target } = event;
    if (isChord(event) || target.closest("dialog") || document.querySelector("dialog[open]")) return;
    if (target.closest("input, select, textarea") && !answers.contains(target)) return;
    const isHeldEnter = event.repeat && event.key === "Enter";
    const isUsed = isHeldEnter || scroll(event) || obey(event) || (!answers.disabled && picker.press(event));
    if (isUsed) event.preventDefault();
  }

  footer.addEventListener("click", dropHastyClick, { capture: true });
  addEventListener("keydown", onKey, { signal });
  addEventListener("sessionchanged", drawQuestions, { signal });
  queue.addEventListener("change", draw, { signal });
  drawQuestions();
  return h("section.card.item", h("header", heading, saving), stage, footer);
}

function nothingToLabel(empty) {
  if (!empty) return h("div.blank", h("p", "Loading…"));
  const link = /^https?:\/\//.test(empty.link) && h("a.button.primary", { href: empty.link }, "Continue");
  const wait = !empty.final && h("p.quiet", "Any new question will appear here by itself.");
  return blank(empty.final ? "That is all" : "Nothing to label just now", h("p", empty.message), wait, link);
}

function savingState({ delay, unsaved, answered }) {
  if (delay)
    return h("span.bad", unsaved ? `${number(unsaved)} not saved yet. ` : "", `${delay} Trying again…`);
  if (unsaved) return h("span", "Saving…");
  return answered > 0 && h("span.good", `${number(answered)} saved`);
}
