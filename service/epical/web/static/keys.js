// Buttons that have a key, and the arrow keys among buttons.

import { h } from "./dom.js";

export const keyButton = (selector, key, attributes, ...content) =>
  h(
    selector,
    { type: "button", "aria-keyshortcuts": key, ...attributes },
    key && h("kbd", { "aria-hidden": "true" }, key),
    h("span", content),
  );

/** Such keys are the browser's. AltGr only types a sign, though Windows reports it as Ctrl and Alt. */
export const isChord = (event) =>
  (event.ctrlKey || event.metaKey || event.altKey) && !event.getModifierState("AltGraph");

/** Where an arrow key leads from `current`, if anywhere. Up and down keep to the column. */
export function neighbour(elements, current, key) {
  const place = elements.indexOf(current);
  const isForward = key === "ArrowRight" || key === "ArrowDown";
  const ahead = isForward ? elements.slice(place + 1) : elements.slice(0, Math.max(0, place)).reverse();
  if (place < 0 || key === "ArrowLeft" || key === "ArrowRight") return ahead[0];
  const own = current.getBoundingClientRect();
  const isInColumn = (element) => {
    const { left, right, top } = element.getBoundingClientRect();
    return top !== own.top && left < own.right && right > own.left;
  };
  return ahead.find(isInColumn) ?? ahead[0];
}
