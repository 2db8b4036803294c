// Shows one image as large as the screen allows, with zoom.

import { h, modal } from "./dom.js";
import { keyButton } from "./keys.js";

const STEP = 1.5;
const MAX_SCALE = 40;

/** `openNext`, if the event has other images, shows the next of them. */
export function viewer(image, name, openNext) {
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
  const goOn = () => {
    dialog.close();
    openNext();
  };
  const next = openNext && keyButton("button", "n", { onclick: goOn }, "Next");
  const dialog = modal(
    name,
    h("div.tools", next, button("Zoom out", "−", 1 / STEP), button("Zoom in", "+", STEP)),
    pane,
  );
  dialog.classList.add("viewer");
  dialog.addEventListener("keydown", ({ key }) => {
    if (next && key.toLowerCase() === "n") goOn();
    else zoom({ "+": STEP, "=": STEP, "-": 1 / STEP }[key] ?? 1);
  });
}
