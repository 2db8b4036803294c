// When abstentions pile up in one group, the labelling view offers to show them side by side.

import { read } from "./away.js";
import { complain, counted, fill, h, modal, notify, repeat } from "./dom.js";
import { GroupPanel, SCREENFUL, holding, wholeShelf } from "./group.js";
import { wordList } from "./tags.js";

const PILE = 8;
/** Events that the person has had offered and put off. Their group returns once its most typical are mostly new. */
const putOff = new Set();

export function groupOffer(session, signal, onDecided) {
  const banner = h("div");
  let offered;
  let onChange;
  let seen;

  async function look() {
    const shelf = await read(`groups?limit=5&events=${SCREENFUL}`);
    const state = JSON.stringify([shelf.size, shelf.groups]);
    if (state === seen) return;
    seen = state;
    await onChange?.();
    const group = shelf.groups.find(
      ({ events }) => events.filter(({ id }) => !putOff.has(id)).length >= PILE,
    );
    if (JSON.stringify(group) === JSON.stringify(offered)) return;
    offered = group;
    fill(banner, group && invitation(group));
  }

  function invitation(group) {
    const later = () => {
      for (const { id } of group.events) putOff.add(id);
      fill(banner);
    };
    return h(
      "section.offer",
      h(
        "div",
        h("b", `${counted(group.size, "similar event")} could not be decided one by one`),
        wordList(group.words),
      ),
      h("button.plain", { onclick: later }, "Not now"),
      h("button.primary", { onclick: () => open(group).catch(complain) }, "See them together"),
    );
  }

  async function open(listed) {
    const shelf = await wholeShelf();
    const parts = holding(shelf, [listed]);
    if (!parts.length) return look();
    const decided = () => {
      dialog.close();
      look().catch(complain);
      onDecided();
    };
    const panel = new GroupPanel(shelf, parts, session, decided);
    const dialog = modal("From the shelf", panel.element);
    onChange = async () => {
      if (!dialog.open || panel.follow(await wholeShelf()) || !dialog.open) return;
      dialog.close();
      notify("That group has left the shelf.");
    };
  }

  repeat(5, signal, look);
  return banner;
}
