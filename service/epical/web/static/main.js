// Signs in, draws the bar, shows the view that the address names, and follows the run to its end.

import { call, insist, randomId, signIn, signOut } from "./api.js";
import { blank, counted, fill, h, notify, pause, redraw } from "./dom.js";
import { endingCard, settledBanner } from "./ending.js";
import { historyView } from "./history.js";
import { labelView, unsavedAnswers } from "./label.js";
import { overviewView } from "./overview.js";
import { reviewView } from "./review.js";
import { followSession } from "./session.js";
import { shelfView } from "./shelf.js";

const POLL_SECONDS = 1;

const part = (id) => document.getElementById(id);
let leaving = new AbortController();
let session;
/** Whether a card stands in place of the views. No link and no Back then leads to one. */
let isStopped = false;

function openViews() {
  const labels = session.oracles.length > 0 || !session.may_browse;
  return [
    labels && { name: "label", title: "Label", draw: labelView },
    session.may_browse && { name: "shelf", title: "Shelf", draw: shelfView },
    session.may_browse && { name: "history", title: "History", draw: historyView },
    session.role === "decider" && { name: "review", title: "Review", draw: reviewView },
    session.may_browse && { name: "overview", title: "Overview", draw: overviewView },
  ].filter(Boolean);
}

function show() {
  isStopped = false;
  const views = openViews();
  const [wanted, within] = location.hash.slice(1).split("/");
  const first = session.oracles.length ? views[0] : views.at(-1);
  const current = views.find(({ name }) => name === wanted) ?? first;
  const link = (view) =>
    h(
      "a",
      { href: `#${view.name}`, "aria-current": view === current && "page", "data-key": view.name },
      view.title,
    );
  redraw(part("views"), views.length > 1 && views.map(link));
  document.title = `${current.title} · ${session.task} · Epical`;
  leaving.abort();
  leaving = new AbortController();
  followSession(session, leaving.signal);
  redraw(part("view"), current.draw(session, leaving.signal, within));
}

function stop(card) {
  isStopped = true;
  leaving.abort();
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  for (const id of ["views", "news", "notices"]) fill(part(id));
  fill(part("view"), card);
}

function refuse(title, message) {
  session = null;
  fill(part("person"));
  stop(h("section.card.alone", blank(title, h("p", message))));
}

/** It goes on in a hidden tab, and after the end, since the run may be started again. */
async function followRun() {
  const page = randomId();
  for (let before; session; await pause(POLL_SECONDS)) {
    const run = await call(`run?page=${page}`).catch(() => before);
    if (!session || JSON.stringify(run) === JSON.stringify(before)) continue;
    if (isOver(run)) {
      stop(endingCard(run, unsavedAnswers(), page));
    } else {
      if (isOver(before)) show();
      fill(part("news"), run.state === "settled" && settledBanner(run));
    }
    before = run;
  }
}

const isOver = (run) => ["ended", "stopped"].includes(run?.state);

function leave() {
  const unsaved = unsavedAnswers();
  if (unsaved) notify(`Wait a moment: ${counted(unsaved, "answer")} not saved yet.`, "bad");
  else signOut(session.oracles);
}

addEventListener("signedout", () =>
  refuse(
    "Open your own link",
    "This page needs the link that carries your token. If yours was revoked or has ended, ask for a new one.",
  ),
);

addEventListener("shutout", () => {
  const advice = h("p", "It has been withdrawn. If it is put back, this page goes on by itself.");
  stop(h("section.card.alone", blank("Your invitation is not valid", advice)));
});
addEventListener("readmitted", () => session && show());

addEventListener("hashchange", () => {
  if (/^#(token|invitation)=/.test(location.hash)) location.reload();
  else if (session && !isStopped) show();
});

try {
  const wait = (error) => refuse("Waiting for the service", error.message);
  const linkWasGood = await signIn(wait);
  session = await insist("session", null, wait);
  if (!linkWasGood) notify(`That link is not valid. You are still signed in as ${session.name}.`, "bad");
  fill(part("task"), session.task);
  if (session.role !== "worker") {
    fill(part("person"), h("span", session.name), h("button.plain", { onclick: leave }, "Sign out"));
  }
  show();
  followRun();
} catch (error) {
  if (error.status !== 401) refuse("This page cannot start", error.message);
}
