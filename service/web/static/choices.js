// The label buttons and their keys. With more labels than digits, a search box narrows them.

import { fill, h } from "./dom.js";

const DIGITS = [..."1234567890"];

export function keyButton(selector, key, title, onclick) {
  return h(
    selector,
    { onclick, "aria-keyshortcuts": key },
    key && h("kbd", { "aria-hidden": "true" }, key),
    h("span", title),
  );
}

/** Returns the element, and `press(key)`, which says whether the key was one of its own. */
export function labelChoices(labels, choose) {
  const buttons = h("div.choices");
  const search = labels.length > DIGITS.length && searchBox();
  let shown;

  function searchBox() {
    const placeholder = `Search ${labels.length} labels: press /, type, then Enter`;
    const onkeydown = ({ key, isComposing }) => {
      if (key === "Enter" && !isComposing && search.value.trim() && shown.length) pick(shown[0]);
      else if (key === "Escape") search.blur();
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
    if (!search) return;
    search.value = "";
    search.blur();
    draw();
  }

  function draw() {
    shown = matches(labels, search ? search.value : "");
    const button = (label, place) => keyButton("button.choice", DIGITS[place], label, () => pick(label));
    fill(buttons, shown.length ? shown.map(button) : h("p.quiet", "No label matches."));
  }

  function press(key) {
    const label = shown[DIGITS.indexOf(key)];
    if (label !== undefined) pick(label);
    else if (key === "/" && search) search.focus();
    else return false;
    return true;
  }

  draw();
  return { element: h(search ? "div.labels.many" : "div.labels", search, buttons), press };
}

/** The exact label first, then those that begin with the text, then those that hold it. */
function matches(labels, text) {
  const wanted = text.trim().toLowerCase();
  const rank = (label) => [label === wanted, label.startsWith(wanted), label.includes(wanted)].indexOf(true);
  return [0, 1, 2].flatMap((level) => labels.filter((label) => rank(label.toLowerCase()) === level));
}
