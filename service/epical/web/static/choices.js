// One question's labels. With more labels than digits: the shortlist, a search box, and all of them below.

import { fill, h, number, redraw } from "./dom.js";
import { keyButton, neighbour } from "./keys.js";
import { labelFinder } from "./search.js";

const DIGITS = [..."1234567890"];
const MAX_MATCHES = 50;

export const isSearched = ({ labels }) => labels.length > DIGITS.length;

/** A long name then wraps between its words. */
const breakable = (name) =>
  name.split(/(?<=[_/.:])|(?<=\p{Ll})(?=\p{Lu})/u).map((part, place) => [place > 0 && h("wbr"), part]);

export class Choices {
  element;
  #question;
  #onPick;
  #meanings;
  #find;
  #search;
  #front = h("div.choices.front");
  #all = h("div.choices.all", { role: "group", "aria-label": "All labels" });
  #matches = h("div.choices.matches", { role: "group", "aria-label": "Matching labels" });
  #numbered = [];
  #listsDigits;
  #ticked = [];

  constructor(question, onPick) {
    const { labels, descriptions } = question;
    [this.#question, this.#onPick] = [question, onPick];
    this.#meanings = new Map(labels.map((label, place) => [label, descriptions[place]]));
    if (!isSearched(question)) {
      this.element = h("div.labels", this.#front);
      return;
    }
    this.#find = labelFinder(question);
    this.#search = h("input", {
      type: "search",
      "aria-label": "Search labels",
      placeholder: `Type to search ${number(labels.length)} labels`,
      autocomplete: "off",
      autocapitalize: "none",
      spellcheck: "false",
      oninput: () => this.#drawMatches(),
    });
    this.element = h("div.labels.many", this.#front, this.#search, this.#all, this.#matches);
    this.#drawMatches();
  }

  /** While it is, digits and signs are part of the search. */
  get isSearching() {
    return Boolean(this.#search?.value) || this.#search === document.activeElement;
  }

  get searchText() {
    return this.#search?.value.trim() ?? "";
  }

  /** The digits go to the shortlist, or without one to the first labels. */
  show(shortlist, ticked) {
    const { labels } = this.#question;
    this.#ticked = ticked;
    if (this.#search) {
      const likely = shortlist.filter((label) => this.#meanings.has(label));
      const isTree = foldersOf(labels, "").some(([, inside]) => inside.length > 1);
      const listsDigits = !likely.length && !isTree;
      this.#numbered = listsDigits ? labels : likely;
      if (listsDigits !== this.#listsDigits) this.#drawAll(listsDigits);
      const besides = ticked.filter((label) => !likely.includes(label));
      this.#drawFront(likely, besides);
      this.#mark();
    } else {
      this.#numbered = labels;
      this.#drawFront(labels, []);
    }
  }

  /** Returns whether there was a search to leave. */
  leaveSearch() {
    if (!this.isSearching) return false;
    this.#search.value = "";
    this.#drawMatches();
    this.element.closest(".picker")?.focus({ preventScroll: true });
    return true;
  }

  /** Returns whether the key is used up. One that types goes on into the search box. */
  press({ key, target, repeat }) {
    if (key.startsWith("Arrow")) return this.#move(key, target);
    if (key === "Escape") return this.leaveSearch();
    if (key === "Enter" && target === this.#search && this.searchText) {
      if (!repeat) this.#matches.querySelector(".choice")?.click();
      return true;
    }
    if (this.isSearching) {
      if (/^(\S|Backspace)$/u.test(key)) this.#search.focus();
      return false;
    }
    const label = this.#numbered[DIGITS.indexOf(key)];
    if (label !== undefined && !repeat) this.#onPick(label);
    if (/^(\p{L}|\/|Dead|Process)$/u.test(key)) this.#search?.focus();
    return label !== undefined || (key === "/" && this.isSearching);
  }

  #move(key, target) {
    const isInBox = target === this.#search;
    if (isInBox && key !== "ArrowDown") return false;
    const places = this.searchText ? this.#matches : isInBox ? this.#all : this.element;
    const stops = [...places.querySelectorAll(".choice, summary")].filter((each) => each.checkVisibility());
    const current = isInBox && places === this.#matches && stops.length > 1 ? stops[0] : target;
    const isLeaving = key === "ArrowUp" && this.isSearching;
    (neighbour(stops, current, key) ?? (isLeaving ? this.#search : null))?.focus();
    return true;
  }

  #button(label, key, title = label) {
    const meaning = this.#meanings.get(label);
    const attributes = {
      onclick: () => this.#onPick(label),
      value: label,
      "aria-label": title !== label && label,
      "aria-pressed": this.#isTicked(label),
      title: meaning || null,
    };
    const note = meaning ? h("small.prose", meaning) : null;
    return keyButton("button.choice", key, attributes, h("bdi", breakable(title)), note);
  }

  #isTicked(label) {
    const isTicked = this.#ticked.includes(label);
    return isTicked || this.#question.multiple ? String(isTicked) : null;
  }

  #mark() {
    for (const button of this.#all.querySelectorAll(".choice"))
      button.ariaPressed = this.#isTicked(button.value);
  }

  #drawFront(numbered, others) {
    const buttons = [
      ...numbered.map((label, place) => this.#button(label, DIGITS[place])),
      ...others.map((label) => this.#button(label)),
    ];
    for (const [place, button] of buttons.entries()) button.dataset.key = `choice${place}`;
    redraw(this.#front, buttons);
  }

  #drawAll(listsDigits) {
    const { labels } = this.#question;
    this.#listsDigits = listsDigits;
    const flat = () => labels.map((label, place) => this.#button(label, DIGITS[place]));
    fill(this.#all, oneTabStop(listsDigits ? flat() : this.#branches(labels, "")));
  }

  /** A folder's labels are drawn when it is opened. */
  #branches(labels, path) {
    return foldersOf(labels, path).map(([folder, inside]) => {
      if (inside.length === 1) return this.#button(inside[0], undefined, inside[0].slice(path.length));
      const content = h("div.choices");
      const draw = () => content.hasChildNodes() || fill(content, noTabStop(this.#branches(inside, folder)));
      const name = h("bdi", breakable(folder.slice(path.length, -1)));
      const ontoggle = ({ target }) => target.open && target.scrollIntoView({ block: "nearest" });
      return h(
        "details",
        { ontoggle },
        h("summary", { onclick: draw }, name, h("small", number(inside.length))),
        content,
      );
    });
  }

  #drawMatches() {
    const text = this.searchText;
    const found = text ? this.#find(text) : [];
    const more = found.length - MAX_MATCHES;
    [this.#all.hidden, this.#matches.hidden] = [Boolean(text), !text];
    fill(
      this.#matches,
      oneTabStop(found.slice(0, MAX_MATCHES).map((label) => this.#button(label))),
      more > 0 && h("p.quiet", `${number(more)} more match. Type more of the name.`),
      text && !found.length ? h("p.quiet", { role: "status" }, "No label matches.") : null,
    );
    this.#matches.scrollTop = 0;
  }
}

/** The labels under `path`, as pairs of the next folder and what it holds. A label in no folder is its own. */
function foldersOf(labels, path) {
  const folder = (label) => {
    const end = label.slice(0, -1).indexOf("/", path.length + 1);
    return end < 0 ? Symbol(label) : label.slice(0, end + 1);
  };
  return [...Map.groupBy(labels, folder)];
}

/** The Tab key passes a long list in one step, and the arrow keys move within it. */
const oneTabStop = (rows) => [rows.slice(0, 1), noTabStop(rows.slice(1))];

function noTabStop(rows) {
  for (const row of rows) (row.querySelector("summary") ?? row).tabIndex = -1;
  return rows;
}
