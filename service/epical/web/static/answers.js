// A labeller's own answers: the last few beside the item, and all of them in a list where any can be changed.

import { complain, fill, h, modal, moment, notify } from "./dom.js";
import { eventBody, gist } from "./event.js";
import { PAGE, pagedList } from "./paging.js";
import { askLabel } from "./picker.js";
import { labelTag, labelText } from "./tags.js";

const RECENT = 5;
/** By item, so that a thumbnail is not loaded again whenever the list is drawn. */
const gists = new WeakMap();

export function latestAnswers(queue, session) {
  for (const { item } of queue.given.slice(0, RECENT))
    if (!gists.has(item)) gists.set(item, gist(item.fields, session));
  const row = ({ item, label, skipped }) =>
    h(
      "li",
      h("span.gist", { dir: "auto" }, gists.get(item)),
      skipped ? h("span.tag", "skipped") : labelTag(label, session),
    );
  const all = { onclick: () => showAll(queue, session), "data-key": "all" };
  return [
    h("h2.name", "Your answers"),
    h("ol", queue.given.slice(0, RECENT).map(row)),
    session.role !== "worker" && h("button.link", all, "See all, or change one"),
  ];
}

function showAll(queue, session) {
  function row({ item, label, at, may_change }) {
    const tag = h("span", labelTag(label, session));

    async function change() {
      const chosen = await askLabel(session, "Change your answer", label);
      if (chosen === undefined) return;
      await queue.change(item, chosen);
      label = chosen;
      fill(tag, labelTag(label, session));
      notify(`Saved: “${labelText(label, session)}”.`);
    }

    return h(
      "li",
      eventBody(item.fields, session),
      h("div.record", tag, h("span.quiet", moment(at))),
      may_change
        ? h("div", h("button", { onclick: () => change().catch(complain) }, "Change…"))
        : h("p.quiet.locked", "It has been labelled again since, or is too old to change here."),
    );
  }

  const list = pagedList((last) => queue.earlier(PAGE, last?.number), row, "You have given no answer yet.");
  list.start();
  modal("Your answers", list.element);
}
