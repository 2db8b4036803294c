// Builds elements. Strings only ever become text nodes, so nothing in an event can be markup.

/** `h("button.primary", { onclick }, "Save")`. The attributes may be left out; false and null are dropped. */
export function h(selector, ...content) {
  const [tag, ...classes] = selector.split(".");
  return dress(document.createElement(tag), classes, content);
}

export function svg(selector, ...content) {
  const [tag, ...classes] = selector.split(".");
  return dress(document.createElementNS("http://www.w3.org/2000/svg", tag), classes, content);
}

function dress(element, classes, content) {
  if (classes.length) element.classList.add(...classes);
  const attributes = content[0]?.constructor === Object ? content.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style") Object.assign(element.style, value);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, content);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child !== false && child != null));
  return element;
}

/** `fill`, but the keyboard keeps its place: focus goes to the new element with the same `data-key`. */
export function redraw(element, ...children) {
  const key = element.contains(document.activeElement) && document.activeElement.dataset.key;
  fill(element, children);
  if (key) element.querySelector(`[data-key="${CSS.escape(key)}"]`)?.focus({ preventScroll: true });
}

/** Opens a dialog, which is gone once it is closed. */
export function modal(title, ...content) {
  const dialog = h(
    "dialog.card",
    { "aria-label": title, onclose: () => dialog.remove() },
    h("header", h("h2", title), h("button.plain", { onclick: () => dialog.close() }, "Close")),
    content,
  );
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

/** The first cell of each row names it. */
export function table(titles, rows) {
  const row = ([name, ...cells]) =>
    h(
      "tr",
      h("th", { scope: "row" }, name),
      cells.map((cell, place) => h("td", { "data-title": titles[place + 1] }, cell)),
    );
  return h(
    "table",
    h(
      "thead",
      h(
        "tr",
        titles.map((title) => h("th", title)),
      ),
    ),
    h("tbody", rows.map(row)),
  );
}

/** A handler that ignores a double click, and any other try while its work is under way. */
export function submitting(work) {
  let isBusy = false;
  return async (event) => {
    event.preventDefault();
    if (isBusy || event.detail > 1) return;
    isBusy = true;
    await work(event.target).catch(complain);
    isBusy = false;
  };
}

export function notify(message, kind = "good") {
  const notice = h(`p.notice.${kind}`, message);
  const notices = document.getElementById("notices");
  fill(notices, notice);
  // Shown anew, so that it lies above any open dialog.
  notices.hidePopover();
  notices.showPopover();
  setTimeout(() => notice.remove(), kind === "good" ? 4000 : 8000);
}

export const complain = (error) => notify(error.message, "bad");

export const blank = (title, ...more) => h("div.blank", h("h2", title), more);

/** Runs `work` now, and again after each pause while the tab is in view, until `signal` aborts. */
export async function repeat(seconds, signal, work) {
  for (let first = true; !signal.aborted; first = false) {
    if (first || !document.hidden) await work().catch((error) => signal.aborted || complain(error));
    await pause(seconds);
  }
}

export const pause = (seconds) => new Promise((resume) => setTimeout(resume, seconds * 1000));

export const number = (value) => value.toLocaleString("en");
export const counted = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
export const percent = (ratio) =>
  ratio.toLocaleString("en", { style: "percent", maximumFractionDigits: ratio < 0.01 ? 2 : 1 });
export const moment = (seconds) =>
  new Date(seconds * 1000).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
