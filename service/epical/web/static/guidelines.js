// Edits the guidelines and the labels' descriptions, and lists their versions.

import { call, entries } from "./api.js";
import { read } from "./away.js";
import { complain, fill, h, moment, notify, submitting } from "./dom.js";
import { labelFinder } from "./search.js";

const LABELS_WITHOUT_SEARCH = 15;

export function guidelinesPanel({ task, name }) {
  /** What was typed or ticked and not saved. It outlasts a look at another view, and a reload. */
  const draftKey = `epical.guidelines.${task}.${name}`;
  const text = h("textarea.prose", { rows: 8, maxlength: 20000, "aria-label": "Guidelines" });
  const search = h("input", { type: "search", "aria-label": "Find a label", placeholder: "Find a label" });
  const [meanings, ticks] = [h("div.meanings"), h("div")];
  const redefined = h(
    "details.redefined",
    h("summary", "Has a label changed its meaning?"),
    h("p.quiet", "Tick it. Doubtful answers are then asked again, and earlier events are relabelled."),
    ticks,
  );
  const trouble = h("p.bad", { role: "alert" });
  const list = h("ol.versions");
  const overridden = h("div.overridden", { role: "status" });
  /** By label, its box and its tick. */
  let controls = new Map();
  let based_on, newest, inFile;

  const descriptions = () => [...controls].map(([label, { box }]) => [label, box.value]);
  const ticked = () => [...controls.keys()].filter((label) => controls.get(label).tick.checked);

  /** Only what differs is kept, so a draft undoes nobody's edit of another description. */
  function keepDraft() {
    const saved = new Map(entries(newest.descriptions));
    const edited = descriptions().filter(([label, words]) => words !== (saved.get(label) ?? ""));
    const draft = {
      based_on,
      text: text.value === newest.text ? null : text.value,
      edited,
      ticked: ticked(),
    };
    if (draft.text === null && !edited.length && !draft.ticked.length) sessionStorage.removeItem(draftKey);
    else sessionStorage.setItem(draftKey, JSON.stringify(draft));
    showOverridden();
  }

  function put(version) {
    const described = new Map(entries(version.descriptions));
    text.value = version.text;
    for (const [label, { box }] of controls) box.value = described.get(label) ?? "";
  }

  function putDraft(renamed) {
    const draft = JSON.parse(sessionStorage.getItem(draftKey));
    if (!draft) return;
    const of = (label) => controls.get(renamed.get(label) ?? label) ?? { box: {}, tick: {} };
    based_on = draft.based_on;
    text.value = draft.text ?? text.value;
    for (const [label, words] of draft.edited) of(label).box.value = words;
    for (const label of draft.ticked) of(label).tick.checked = true;
    redefined.open ||= draft.ticked.length > 0;
  }

  function drawLabels(labels) {
    const box = () => h("input", { maxlength: 1000, dir: "auto", autocomplete: "off" });
    controls = new Map(
      labels.map((label) => [label, { box: box(), tick: h("input", { type: "checkbox" }) }]),
    );
    fill(
      meanings,
      [...controls].map(([label, { box }]) => h("label", h("span", label), box)),
    );
    fill(
      ticks,
      [...controls].map(([label, { tick }]) => h("label", tick, ` ${label}`)),
    );
    search.hidden = labels.length <= LABELS_WITHOUT_SEARCH;
  }

  function narrow() {
    const find = labelFinder({
      labels: [...controls.keys()],
      descriptions: descriptions().map(([, words]) => words),
    });
    const found = new Set(find(search.value));
    for (const [label, { box, tick }] of controls) {
      box.parentElement.hidden = !found.has(label);
      tick.parentElement.hidden = box.parentElement.hidden && !tick.checked;
    }
  }

  /** Whoever edits should know that the task file says something else. */
  function showOverridden() {
    const differing = [
      ["Guidelines", inFile.text.trim(), text],
      ...entries(inFile.descriptions).map(([label, said]) => [label, said, controls.get(label)?.box]),
    ].filter(([, said, box]) => said && box && said !== box.value.trim());
    fill(
      overridden,
      differing.length > 0 && h("p.quiet", "This overrides the task file, which says:"),
      differing.map(([name, said]) => h("p.prose.quiet", h("b", `${name}: `), said)),
    );
  }

  /** Returns the place of the newest version. The labels may have changed too. */
  async function load() {
    const [versions, file, inForce] = await Promise.all(
      ["guidelines", "guidelines/task_file", "labels"].map((path) => read(path)),
    );
    const labels = inForce.labels.map(({ name }) => name);
    [newest, inFile, based_on] = [versions.at(-1), file, versions.length - 1];
    if (labels.join("\n") !== [...controls.keys()].join("\n")) drawLabels(labels);
    fill(list, versions.map(versionRow).reverse());
    put(newest);
    putDraft(new Map(inForce.renamed));
    narrow();
    showOverridden();
    fields.disabled = false;
    return versions.length - 1;
  }

  async function save() {
    const edit = { based_on, text: text.value, descriptions: Object.fromEntries(descriptions()) };
    try {
      await call("guidelines", { ...edit, redefined: ticked() });
    } catch (error) {
      if (![409, 422].includes(error.status)) throw error;
      based_on = await load();
      keepDraft();
      return fill(
        trouble,
        `${error.message} Look at the newest version. Saving again puts your changes over it.`,
      );
    }
    for (const { tick } of controls.values()) tick.checked = false;
    sessionStorage.removeItem(draftKey);
    fill(trouble);
    notify("The guidelines are saved.");
    await load();
  }

  function versionRow(version, place, all) {
    const { text: words, descriptions, by, at } = version;
    const isNewest = place === all.length - 1;
    const reuse = () => {
      put(version);
      keepDraft();
      text.focus();
    };
    const content = () => [
      words ? h("p.prose", words) : h("p.quiet", "No text."),
      entries(descriptions).map(([label, description]) => h("p.prose", h("b", `${label}: `), description)),
      !isNewest && h("button", { onclick: reuse }, "Start from this version"),
    ];
    const summary = h(
      "summary",
      h("b", `Version ${place + 1}`),
      h("span.quiet", by ? `${by} · ${moment(at)}` : "The task file"),
    );
    // A version may describe a thousand labels, so it is drawn only once it is opened.
    const ontoggle = ({ target }) =>
      target.childElementCount === 1 && target.append(...content().flat().filter(Boolean));
    return h("li", h("details", { open: isNewest, ontoggle }, summary));
  }

  const fields = h(
    "fieldset",
    { disabled: true },
    h("h2", "Guidelines"),
    text,
    h("h2", "What each label means"),
    search,
    meanings,
    overridden,
    redefined,
    trouble,
    h("button.primary", "Save"),
  );
  search.hidden = true;
  search.addEventListener("keydown", (event) => event.key === "Enter" && event.preventDefault());
  load().catch(complain);
  const oninput = ({ target }) => (target === search ? narrow() : keepDraft());
  const form = h("form.card", { onsubmit: submitting(save), oninput }, fields);
  return h("div.editor", form, h("section", h("h2.name", "Versions"), list));
}
