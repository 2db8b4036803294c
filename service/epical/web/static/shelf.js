// The shelf: groups of events that no oracle could decide, and the decisions made so far.

import { call } from "./api.js";
import { read } from "./away.js";
import {
  blank,
  complain,
  counted,
  fill,
  h,
  moment,
  notify,
  number,
  redraw,
  repeat,
  submitting,
} from "./dom.js";
import { GroupPanel, costInWords, wholeShelf } from "./group.js";
import { labelTag, labelText } from "./tags.js";

export function shelfView(session, signal) {
  const list = h("div.groups");
  const panel = h("section.card");
  const summary = h("p.quiet");
  const decisions = h("section.decisions");
  const finer = h("input", { type: "checkbox", onchange: startOver });
  let shelf;
  let cost;
  let opened;
  let drawn;
  let turn = 0;

  async function refresh() {
    const own = ++turn;
    const [listed, decided] = await Promise.all([
      read(`groups?events=1&finer=${finer.checked}`),
      read("decisions"),
    ]);
    cost = listed.cost;
    opened?.showCost(cost);
    const state = JSON.stringify([listed.size, listed.groups, decided]);
    if (state === drawn) return;
    const whole = await wholeShelf(finer.checked);
    if (own !== turn) return;
    [shelf, drawn] = [whole, state];
    fill(
      summary,
      `${counted(shelf.size, "event")} that nobody could decide. Tick several groups to see them as one.`,
    );
    redraw(decisions, decided.length > 0 && [h("h2", "Decisions"), h("ol.card", decided.map(decisionRow))]);
    if (opened?.follow(shelf)) drawList();
    else open(shelf.groups.slice(0, 1));
  }

  function startOver() {
    opened = drawn = null;
    refresh().catch(complain);
  }

  function open(parts) {
    opened = parts.length ? new GroupPanel(shelf, parts, session, startOver) : null;
    const nothing = h("p", "Events land here when everyone who is asked says “I don't know”.");
    fill(panel, opened?.element ?? blank("The shelf is empty", nothing));
    drawList();
  }

  // One subject may fill several groups, so several can be opened, and decided, as one.
  // What was typed was meant for the first of them, and goes with it.
  function toggle(group) {
    if (!opened) return open([group]);
    const others = opened.parts.filter((other) => other !== group);
    if (group === opened.parts[0]) return others.length ? open(others) : drawList();
    opened.show(shelf, others.length < opened.parts.length ? others : [...others, group]);
    drawList();
  }

  function drawList() {
    const isOpen = (group) => opened?.parts.includes(group);
    const choose = (group) => (isOpen(group) && opened.parts.length === 1) || open([group]);

    function row(group) {
      const about = group.words.slice(0, 3).join(" · ") || "No word in common";
      return h(
        isOpen(group) ? "div.open" : "div",
        h("input", {
          type: "checkbox",
          checked: isOpen(group),
          onchange: () => toggle(group),
          "data-key": `tick ${group.id}`,
          "aria-label": `Include ${about}`,
          title: "Decide it together with the open group",
        }),
        h(
          "button",
          { onclick: () => choose(group), "data-key": group.id },
          h("span.about", about),
          h("span.size", number(group.size)),
          h("span.share", { style: { width: `${(100 * group.size) / shelf.groups[0].size}%` } }),
        ),
      );
    }
    redraw(list, shelf.groups.map(row));
  }

  async function reverse({ id, size, label }) {
    const question = `Take the label “${labelText(label, session)}” off ${counted(size, "event")}, and put them back on the shelf?`;
    if (!confirm(`${question}\n\n${costInWords({ ...cost, held: 0 })}`)) return;
    await call(`decisions/${encodeURIComponent(id)}/reverse`, {});
    notify("The decision is reversed.");
    startOver();
  }

  function decisionRow(decision) {
    const { label, reason, by, at, size, reversed_by, reversed_at, relabelled, taken_back } = decision;
    const onclick = submitting(() => reverse(decision));
    return h(
      reversed_by ? "li.reversed" : "li",
      labelTag(label, session),
      h(
        "div",
        h("p.reason", { dir: "auto" }, reason),
        h("p.quiet", `${counted(size, "event")} · ${by} · ${moment(at)}`),
        relabelled > 0 && h("p.quiet", `Relabelled ${counted(relabelled, "earlier event")}`),
        reversed_by && h("p.quiet", `Reversed by ${reversed_by} · ${moment(reversed_at)}`),
        taken_back > 0 && h("p.quiet", `Took its label off ${counted(taken_back, "more event")}`),
      ),
      !reversed_by &&
        session.role === "decider" &&
        h("button", { onclick, "data-key": decision.id }, "Reverse"),
    );
  }

  repeat(5, signal, refresh);
  return [
    h("header.title", h("h1", "Shelf"), summary, h("label.finer", finer, "Split into finer groups")),
    h("div.shelf", list, panel),
    decisions,
  ];
}
