// Signs in, draws the bar, and shows the view that the address names.

import { insist, signIn, signOut } from "./api.js";
import { blank, fill, h } from "./dom.js";
import { labelView } from "./label.js";
import { overviewView } from "./overview.js";
import { shelfView } from "./shelf.js";

const part = (id) => document.getElementById(id);
let leaving = new AbortController();
let session;

function openViews() {
  const labels = session.oracles.length > 0 || !session.may_browse;
  return [
    labels && { name: "label", title: "Label", draw: labelView },
    session.may_browse && { name: "shelf", title: "Shelf", draw: shelfView },
    session.may_browse && { name: "overview", title: "Overview", draw: overviewView },
  ].filter(Boolean);
}

function show() {
  const views = openViews();
  const first = session.oracles.length ? views[0] : views.at(-1);
  const current = views.find(({ name }) => location.hash === `#${name}`) ?? first;
  const link = (view) =>
    h("a", { href: `#${view.name}`, "aria-current": view === current && "page" }, view.title);
  fill(part("views"), views.length > 1 && views.map(link));
  document.title = `${current.title} · ${session.task} · Epical`;
  leaving.abort();
  leaving = new AbortController();
  fill(part("view"), current.draw(session, leaving.signal));
}

function stop(title, message) {
  leaving.abort();
  session = null;
  fill(part("views"));
  fill(part("person"));
  fill(part("view"), h("section.card.alone", blank(title, h("p", message))));
}

addEventListener("signedout", () =>
  stop(
    "Open your own link",
    "This page needs the link that carries your token. If yours was revoked or has ended, ask for a new one.",
  ),
);

addEventListener("hashchange", () => {
  if (/^#(token|invitation)=/.test(location.hash)) location.reload();
  else if (session) show();
});

try {
  await signIn();
  session = await insist("session", null, (error) => stop("Waiting for the service", error.message));
  fill(part("task"), session.task);
  if (session.role !== "worker") {
    fill(part("person"), h("span", session.name), h("button.plain", { onclick: signOut }, "Sign out"));
  }
  show();
} catch (error) {
  if (error.status !== 401) stop("This page cannot start", error.message);
}
