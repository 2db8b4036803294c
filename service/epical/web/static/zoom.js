// An event's image, which opens in a viewer with zoom.

import { h, modal } from "./dom.js";

const STEP = 1.5;
const MAX_SCALE = 40;
const TINY = 128;

export function zoomableImage(src, name) {
  const open = () => viewer(src, name);
  return h(
    "button.picture",
    { type: "button", onclick: open, "aria-label": `Zoom in on ${name}` },
    picture(src, name),
  );
}

/** A scanned digit is clearer as squares than as a blur. */
function picture(src, alt) {
  const onload = ({ target }) => target.classList.toggle("tiny", target.naturalWidth < TINY);
  return h("img", { src, alt, onload });
}

function viewer(src, name) {
  const image = picture(src, name);
  const pane = h(
    "div.pane",
    { tabindex: 0, autofocus: true, role: "group", "aria-label": "Scroll to move about" },
    image,
  );
  let scale = 1;

  /** What is in the middle stays there. */
  function zoom(factor) {
    const before = scale;
    scale = Math.min(MAX_SCALE, Math.max(1, scale * factor));
    const { scrollLeft, scrollTop, clientWidth, clientHeight } = pane;
    const kept = (start, size) => ((start + size / 2) * scale) / before - size / 2;
    image.style.width = image.style.height = `${100 * scale}%`;
    pane.scrollTo(kept(scrollLeft, clientWidth), kept(scrollTop, clientHeight));
  }

  const button = (title, sign, factor) =>
    h("button", { onclick: () => zoom(factor), "aria-label": title }, sign);
  const dialog = modal(
    name,
    h("div.tools", button("Zoom out", "−", 1 / STEP), button("Zoom in", "+", STEP)),
    pane,
  );
  dialog.classList.add("viewer");
  dialog.addEventListener("keydown", ({ key }) => zoom({ "+": STEP, "=": STEP, "-": 1 / STEP }[key] ?? 1));
}
