// The labelling view: one event at a time, beside the guidelines.

import { latestAnswers } from "./answers.js";
import { blank, fill, h, redraw, repeat } from "./dom.js";
import { itemCard } from "./item.js";
import { groupOffer } from "./offer.js";
import { introduction, progressPanel } from "./progress.js";
import { ItemQueue } from "./queue.js";
import { refreshSession } from "./session.js";

const queues = new Map();

export const unsavedAnswers = () => [...queues.values()].reduce((sum, { unsaved }) => sum + unsaved, 0);

export function labelView(session, signal) {
  const { oracles } = session;
  if (!oracles.length)
    return h(
      "section.card.alone",
      blank("Nothing to label", h("p", "You answer for no oracle of this task.")),
    );
  const holder = h("div");
  let leaving;
  const sit = (oracle) => {
    leaving?.abort();
    leaving = new AbortController();
    if (!queues.has(oracle)) queues.set(oracle, new ItemQueue(oracle, session.role === "worker"));
    fill(holder, desk(session, queues.get(oracle), AbortSignal.any([signal, leaving.signal])));
  };
  const onchange = ({ target }) => {
    target.blur();
    sit(target.value);
  };
  sit(oracles[0]);
  const options = oracles.map((oracle) => h("option", oracle));
  return [oracles.length > 1 && h("label.switch", "Answer as", h("select", { onchange }, options)), holder];
}

function desk(session, queue, signal) {
  const rules = h("section.guidelines");
  const recent = h("section.recent");
  const drawRules = () => redraw(rules, guidelineList(session));
  const drawRecent = () => redraw(recent, queue.given.length > 0 && latestAnswers(queue, session));
  const card = itemCard(session, queue, signal);

  addEventListener("sessionchanged", drawRules, { signal });
  queue.addEventListener("change", drawRecent, { signal });
  signal.addEventListener("abort", () => queue.leave());
  queue.enter();
  // A page that shows an item stays silent, so that the leases of someone who has walked away run out.
  repeat(1, signal, async () => queue.items.length || queue.empty?.final || queue.refill());
  repeat(2, signal, () => queue.checkUndo());
  drawRules();
  drawRecent();

  const offer = session.may_browse && groupOffer(session, signal, () => refreshSession(session));
  return h(
    "div.desk",
    h("div.work", introduction(), card, offer),
    h("aside", session.role !== "worker" && progressPanel(queue, signal), rules, recent),
  );
}

function guidelineList({ guidelines, role }) {
  const lines = guidelines.flatMap((text) => text.trim().split(/\n+/));
  return [
    h(
      "h2.name",
      "Guidelines",
      role === "decider" && h("a", { href: "#review/guidelines", "data-key": "edit" }, "Edit"),
    ),
    lines.length
      ? h(
          "ul",
          lines.map((line) => h("li.prose", line)),
        )
      : h("p.quiet", "None yet."),
  ];
}
