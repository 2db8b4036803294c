// For whoever decides: the labels in force, their changes, and the labellers' proposals.

import { call } from "./api.js";
import { read } from "./away.js";
import { counted, fill, h, moment, number, redraw, repeat, submitting } from "./dom.js";
import { changeDialog } from "./change-label.js";
import { questionNames } from "./new-label.js";
import { labelFinder } from "./search.js";

const REFRESH_SECONDS = 3;
const ROWS = 30;
const NAMES_IN_A_SENTENCE = 12;

export function labelsPanel(session, signal) {
  const search = h("input", { type: "search", "aria-label": "Find a label", placeholder: "Find a label" });
  const add = h(
    "button.primary",
    { onclick: () => open({ kind: "add", label: search.value }) },
    "Add a label",
  );
  const [proposed, rows, changes] = [h("section.proposals"), h("ul.label-rows"), h("ol.versions")];
  const [count, differences] = [h("p.quiet", { role: "status" }), h("p.quiet")];
  const card = h(
    "fieldset.card",
    { disabled: true, "aria-label": "Labels" },
    proposed,
    h("div.label-tools", search, add),
    count,
    rows,
    differences,
  );
  let now, find;

  async function load() {
    const before = JSON.stringify(now);
    now = await read("labels");
    card.disabled = false;
    if (JSON.stringify(now) !== before) draw();
    return now;
  }

  const open = (edit) => changeDialog(edit, questionNames(session), now, load, () => add.focus());

  function draw() {
    const listed = new Map(now.labels.map((label) => [label.name, label]));
    const descriptions = now.labels.map(({ description }) => description);
    const findNames = labelFinder({ labels: [...listed.keys()], descriptions });
    find = (text) => findNames(text).map((name) => listed.get(name));
    const byName = Map.groupBy(now.proposals, ({ label }) => label.toLowerCase());
    redraw(
      proposed,
      byName.size > 0 && [h("h2", "Proposed"), h("ul.label-rows", [...byName.values()].map(proposal))],
    );
    drawRows();
    fill(differences, howTheFileDiffers(now));
    fill(
      changes,
      now.changes.length ? now.changes.map(changeRow) : h("li.quiet", "None on this page so far."),
    );
  }

  function drawRows() {
    const found = search.value.trim() ? find(search.value) : now.labels;
    const shown = found.length > ROWS ? `. These are the first ${ROWS}; type to find another.` : "";
    const share = found.length < now.labels.length ? `${number(found.length)} of ` : "";
    const words = share + counted(now.labels.length, "label") + shown;
    if (count.textContent !== words) fill(count, words);
    redraw(rows, found.slice(0, ROWS).map(labelRow));
  }

  function labelRow({ name, description, answers }) {
    const act = (kind, verb) => action(verb, name, () => open({ kind, label: name }));
    return row(
      [
        h("b.prose", name),
        h("span.quiet", counted(answers, "answer")),
        description && h("p.prose.quiet", description),
      ],
      [act("rename", "Rename"), act("merge", "Merge"), act("retire", "Retire")],
    );
  }

  function proposal(alike) {
    const [{ label }] = alike;
    const dismiss = async () => {
      await call("labels/proposals/dismiss", { label });
      await load();
      add.focus();
    };
    const description = alike.find(({ reason }) => reason)?.reason;
    return row(
      [
        h("b.prose", label),
        alike.map(({ by, reason }) => h("p.prose.quiet", reason ? `${by}: ${reason}` : by)),
      ],
      [
        action("Add", label, () => open({ kind: "add", label, description, proposed: label })),
        action("Dismiss", label, submitting(dismiss)),
      ],
    );
  }

  search.addEventListener("input", drawRows);
  repeat(REFRESH_SECONDS, signal, async () => document.querySelector("dialog") || load());
  return h("div.editor", card, h("section", h("h2.name", "Changes"), changes));
}

const row = (about, actions) => h("li", h("div", about.filter(Boolean)), h("div.label-actions", actions));

const action = (verb, name, onclick) =>
  h("button", { onclick, "aria-label": `${verb} ${name}`, "data-key": `${verb} ${name}` }, verb);

const changeRow = ({ what, by, at }) =>
  h("li", h("p.prose", h("b", by ?? "The task file"), ` ${what}`), h("p.quiet", moment(at)));

function howTheFileDiffers({ labels, in_task_file }) {
  const [here, there] = [new Set(labels.map(({ name }) => name)), new Set(in_task_file)];
  const listed = (words, names) => {
    const more =
      names.size > NAMES_IN_A_SENTENCE ? ` and ${number(names.size - NAMES_IN_A_SENTENCE)} more` : "";
    return names.size > 0 && `${words} ${[...names].slice(0, NAMES_IN_A_SENTENCE).join(", ")}${more}`;
  };
  const parts = [listed("lacks", here.difference(there)), listed("still lists", there.difference(here))];
  const words = parts.filter(Boolean).join(", and ");
  return words && `The task file ${words}. It need not change: the labels here hold, also after a restart.`;
}
