// One change of the labels, in two steps: first what it will cost, and then the change itself.

import { call, insist } from "./api.js";
import { counted, fill, h, notify, number } from "./dom.js";
import { field, formDialog, labelFields, nameBox, prefixOf, tidy } from "./new-label.js";

const FIRST_STEP = "Continue";

const KINDS = {
  add: {
    title: () => "Add a label",
    fields({ label, description }, questions) {
      const fields = labelFields(questions, label, "What it means", description);
      return [fields.elements, () => ({ label: fields.label() }), fields.words];
    },
    verb: "Add it",
    effect: ({ label }) => `Everyone can choose ${label} from now on.`,
    done: ({ label }) => `${label} is added.`,
  },
  rename: {
    title: (label) => `Rename ${label}`,
    fields({ label }, questions) {
      const prefix = prefixOf(label, questions);
      const name = nameBox(label.slice(prefix.length));
      return [field("New name", name), () => ({ label, to: prefix + tidy(name.value) })];
    },
    verb: "Rename it",
    effect: ({ to }) => `Every answer and every published label gets the name ${to}.`,
    done: ({ label, to }) => `${label} is now ${to}.`,
  },
  merge: {
    title: (label) => `Merge ${label}`,
    fields({ label }, questions, labels) {
      const prefix = prefixOf(label, questions);
      const others = labels.filter(({ name }) => name !== label && name.startsWith(prefix));
      const options = others.map(({ name }) => h("option", { value: name }, name.slice(prefix.length)));
      const into = h("select", { required: true }, h("option", { value: "" }, "Choose a label"), options);
      return [field("Into", into), () => ({ label, to: into.value })];
    },
    verb: "Merge them",
    effect: ({ label, to }) => `Every answer for ${label} becomes one for ${to}. This cannot be undone.`,
    done: ({ label, to }) => `${label} is merged into ${to}.`,
  },
  retire: {
    title: (label) => `Retire ${label}`,
    fields: ({ label }) => [
      h("p", "To keep its answers, merge it into another label instead."),
      () => ({ label }),
    ],
    verb: "Retire it",
    effect: ({ label }) => `Nobody can choose ${label} any more. This cannot be undone.`,
    done: ({ label }) => `${label} is retired.`,
  },
};

/** `load` reads the labels anew and returns them. `start` may have the name under which it was `proposed`. */
export function changeDialog(start, questions, { labels }, load, afterwards) {
  const { title, fields, verb, effect, done } = KINDS[start.kind];
  const [elements, typed, description] = fields(start, questions, labels);
  const forecast = h("div.forecast", { role: "status" });
  /** The version for which the cost is on the screen. */
  let based_on;

  function startOver() {
    based_on = undefined;
    fill(forecast);
    fill(button, FIRST_STEP);
  }

  async function send() {
    const edit = { kind: start.kind, ...typed() };
    if (!based_on) {
      const { version } = await load();
      const cost = await insist("labels/cost", edit, () => {});
      based_on = version;
      fill(forecast, h("p.prose", effect(edit)), costInWords(cost));
      fill(button, verb);
      return false;
    }
    fill(button, "Changing the labels…");
    try {
      await insist("labels", { ...edit, based_on, description: description?.() }, () => {});
    } finally {
      startOver();
    }
    if (start.proposed) await call("labels/proposals/dismiss", { label: start.proposed });
    await load();
    form.closest("dialog")?.close();
    afterwards();
    notify(done(edit));
    return true;
  }

  const { form, button } = formDialog(title(start.label), [elements, forecast], FIRST_STEP, send);
  form.addEventListener("input", startOver);
}

function costInWords({ answers, dropped, rechecks, lessons, draws }) {
  const parts = [
    dropped > 0 && `It is taken out of ${counted(dropped, "answer")}.`,
    rechecks > 0 &&
      `About ${number(rechecks)} of the ${counted(answers, "answer")} so far are asked again, if it is as common as the other labels.`,
    lessons > 0 && `The model needs about ${counted(lessons, "answer")} to learn the change.`,
    draws > 0 && `Its labels need a new proof, which takes about ${counted(draws, "answer")}.`,
  ].filter(Boolean);
  const total = rechecks + lessons + draws;
  return [
    h("p", h("b", total ? `It will take about ${counted(total, "answer")}.` : "Nothing is asked again.")),
    parts.map((words) => h("p.quiet", words)),
  ];
}
