// Lets a labeller say that a label is missing. Whoever decides finds it under Review, Labels.

import { call } from "./api.js";
import { formDialog, labelFields, questionNames } from "./new-label.js";
import { h, notify } from "./dom.js";

/** `typed` gives the name to begin with. Crowd workers get no button. */
export function proposeButton(session, typed = () => "") {
  const onclick = () => propose(session, typed());
  return session.role !== "worker" && h("button.plain", { type: "button", onclick }, "Propose a label");
}

function propose(session, name) {
  const fields = labelFields(questionNames(session), name, "What would it be for?");
  const advice = h(
    "p.quiet",
    'Until someone decides, answer "I don\'t know" for the events that it would fit.',
  );
  formDialog("Propose a label", [fields.elements, advice], "Propose", async () => {
    await call("labels/proposals", { label: fields.label(), reason: fields.words() });
    notify("Your proposal is saved, for whoever decides.");
    return true;
  });
}
