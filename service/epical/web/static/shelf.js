// The shelf: groups of events that no oracle could decide, and the decisions made so far.

import { call } from "./api.js";
import { blank, complain, counted, fill, h, moment, notify, number, redraw, repeat } from "./dom.js";
import { groupPanel, wholeGroup } from "./group.js";

export function shelfView(session, signal) {
  const list = h("div.groups");
  const panel = h("section.card");
  const summary = h("p.quiet");
  const decisions = h("section.decisions");
  const finer = h("input", { type: "checkbox", onchange: startOver });
  let groups = [];
  let opened;
  let drawn;

  // The open group is left as it is when the list changes, so that no tick or reason is lost.
  async function refresh() {
    const [shelf, decided] = await Promise.all([
      call(`groups?events=1&finer=${finer.checked}`),
      call("decisions"),
    ]);
    const state = JSON.stringify([shelf, decided]);
    if (state === drawn && opened) return;
    drawn = state;
    groups = shelf.groups;
    fill(
      summary,
      `${counted(shelf.size, "event")} that no oracle could decide. Tick several groups to see them as one.`,
    );
    redraw(decisions, decided.length > 0 && [h("h2", "Decisions"), h("ol.card", decided.map(decisionRow))]);
    if (opened) drawList();
    else await open(groups.slice(0, 1));
  }

  function startOver() {
    opened = null;
    refresh().catch(complain);
  }

  async function open(listed) {
    opened = listed.length
      ? await wholeGroup(
          listed.map(({ events }) => events[0].id),
          finer.checked,
        )
      : null;
    const nothing = h("p", "Events land here when every oracle says “I don't know”.");
    fill(panel, opened ? groupPanel(opened, session, startOver) : blank("The shelf is empty", nothing));
    drawList();
  }

  // One subject may fill several groups, so several can be opened, and decided, as one.
  function drawList() {
    const openIds = new Set(opened?.events.map(({ id }) => id));
    const isOpen = (group) => openIds.has(group.events[0].id);
    const show = (listed) => () => open(listed).catch(complain);

    function row(group) {
      const about = group.words.slice(0, 3).join(" · ") || "No word in common";
      const toggled = groups.filter((other) => (other === group) !== isOpen(other));
      const box = {
        type: "checkbox",
        checked: isOpen(group),
        onchange: show(toggled.length ? toggled : [group]),
      };
      return h(
        isOpen(group) ? "div.open" : "div",
        h("input", {
          ...box,
          "data-key": `tick ${group.id}`,
          "aria-label": `Include ${about}`,
          title: "Decide it together with the open group",
        }),
        h(
          "button",
          { onclick: show([group]), "data-key": group.id },
          h("span.about", about),
          h("span.size", number(group.size)),
          h("span.share", { style: { width: `${(100 * group.size) / groups[0].size}%` } }),
        ),
      );
    }
    redraw(list, groups.map(row));
  }

  async function reverse({ id, size, label }) {
    if (!confirm(`Take the label “${label}” off ${counted(size, "event")}, and put them back on the shelf?`))
      return;
    await call(`decisions/${encodeURIComponent(id)}/reverse`, {});
    notify("The decision is reversed.");
    startOver();
  }

  function decisionRow(decision) {
    const { label, reason, by, at, size, reversed_by, reversed_at, relabelled, taken_back } = decision;
    const onclick = () => reverse(decision).catch(complain);
    return h(
      reversed_by ? "li.reversed" : "li",
      h("span.tag.label", label),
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
