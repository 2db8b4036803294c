// When abstentions pile up in one group, the labelling view offers to show them side by side.

import { call } from "./api.js";
import { complain, counted, fill, h, modal, repeat } from "./dom.js";
import { SCREENFUL, groupPanel, wholeGroup } from "./group.js";
import { wordList } from "./tags.js";

const PILE = 8;
/** Events that the person has had offered and put off. Their group returns once its most typical are mostly new. */
const putOff = new Set();

export function groupOffer(session, signal, onDecided) {
  const banner = h("div");
  let offered;

  async function look() {
    const { groups } = await call(`groups?limit=5&events=${SCREENFUL}`).catch(() => ({ groups: [] }));
    const group = groups.find(({ events }) => events.filter(({ id }) => !putOff.has(id)).length >= PILE);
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
    const group = await wholeGroup([listed.events[0].id]);
    if (!group) return look();
    const decided = () => {
      dialog.close();
      look();
      onDecided();
    };
    const dialog = modal("From the shelf", groupPanel(group, session, decided));
  }

  repeat(5, signal, look);
  return banner;
}
