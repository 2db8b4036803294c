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

export function notify(message, kind = "good") {
  const notice = h(`p.notice.${kind}`, message);
  fill(document.getElementById("notices"), notice);
  setTimeout(() => notice.remove(), kind === "good" ? 4000 : 8000);
}

export const complain = (error) => notify(error.message, "bad");

export const blank = (title, ...more) => h("div.blank", h("h2", title), more);

/** Runs `work` now, and again after each pause while the tab is in view, until `signal` aborts. */
export async function repeat(seconds, signal, work) {
  for (let first = true; !signal.aborted; first = false) {
    if (first || !document.hidden) await work().catch(complain);
    await pause(seconds);
  }
}

export const pause = (seconds) => new Promise((resume) => setTimeout(resume, seconds * 1000));

export const number = (value) => value.toLocaleString("en");
export const counted = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
export const percent = (ratio) =>
  ratio.toLocaleString("en", { style: "percent", maximumSignificantDigits: 2 });
export const moment = (seconds) =>
  new Date(seconds * 1000).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
