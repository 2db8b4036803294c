// The label buttons and their keys. With more labels than digits, a search box narrows them.

import { fill, h } from "./dom.js";

const DIGITS = [..."1234567890"];

export function keyButton(selector, key, title, onclick, note) {
  return h(
    selector,
    { onclick, "aria-keyshortcuts": key },
    key && h("kbd", { "aria-hidden": "true" }, key),
    h("span", title, note && h("small.prose", note)),
  );
}

/** Returns the element; `press(key)`, which says whether the key was one of its own; and `draw()`. */
export function labelChoices(session, choose) {
  const { labels } = session;
  const buttons = h("div.choices");
  const search = labels.length > DIGITS.length && searchBox();
  let shown;

  function searchBox() {
    const placeholder = `Search ${labels.length} labels: press /, type, then Enter`;
    const onkeydown = ({ key, isComposing }) => {
      if (key === "Enter" && !isComposing && search.value.trim() && shown.length) pick(shown[0]);
      else if (key === "Escape") clear();
    };
    return h("input", {
      type: "search",
      "aria-label": "Search labels",
      placeholder,
      oninput: draw,
      onkeydown,
    });
  }

  function pick(label) {
    choose(label);
    if (search && (search.value || search === document.activeElement)) clear();
  }

  function clear() {
    search.value = "";
    search.blur();
    draw();
  }

  function draw() {
    shown = matches(labels, search ? search.value : "");
    const meaning = (label) => session.descriptions[labels.indexOf(label)];
    const button = (label, place) =>
      keyButton("button.choice", DIGITS[place], label, () => pick(label), meaning(label));
    fill(buttons, shown.length ? shown.map(button) : h("p.quiet", "No label matches."));
  }

  function press(key) {
    const label = shown[DIGITS.indexOf(key)];
    if (label !== undefined) pick(label);
    else if (key === "/" && search) search.focus();
    else if (key === "Escape" && search) clear();
    else return false;
    return true;
  }

  draw();
  return { element: h(search ? "div.labels.many" : "div.labels", search, buttons), press, draw };
}

/** The exact label first, then those that begin with the text, then those that hold it. */
function matches(labels, text) {
  const wanted = text.trim().toLowerCase();
  const rank = (label) => [label === wanted, label.startsWith(wanted), label.includes(wanted)].indexOf(true);
  return [0, 1, 2].flatMap((level) => labels.filter((label) => rank(label.toLowerCase()) === level));
}
