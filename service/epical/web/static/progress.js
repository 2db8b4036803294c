// How far along the work is, and what a newcomer needs to know. It speaks of no single question.

import { counted, fill, h, moment, number, repeat } from "./dom.js";

const INTRODUCED = "epical.introduced";
const POLL_SECONDS = 2;
/** A frame, as in a notebook, may be refused storage. */
const memory = window === top ? localStorage : {};

export function introduction() {
  if (memory[INTRODUCED]) return null;
  const close = () => {
    memory[INTRODUCED] = "yes";
    note.remove();
  };
  const note = h(
    "div.intro",
    h(
      "p",
      "You answer about a few events, and a model learns from you to label the rest. ",
      "Choose a label by its button or its key, or say “I don't know” if the guidelines do not settle it. ",
      "Each answer is saved at once, and Undo takes it back.",
    ),
    h("button", { onclick: close }, "Got it"),
  );
  return note;
}

export function progressPanel(queue, signal) {
  const panel = h("section.progress");
  // While the service is away the last figures stay, and the card says why.
  const draw = (progress) => fill(panel, h("h2.name", "Progress"), figures(progress));
  repeat(POLL_SECONDS, signal, () => queue.progress().then(draw, () => {}));
  return panel;
}

function figures(progress) {
  const { answers, left, waiting, labelled, labelled_at_end, repeats } = progress;
  const row = (name, value) => h("div", h("dt", name), h("dd", value));
  return [
    left > 0 && h("progress", { value: answers, max: answers + left, "aria-label": "Answers given" }),
    h(
      "dl.tally",
      row("Answers given", number(answers)),
      left === null
        ? row("Questions waiting", number(waiting))
        : row("Answers left", roughly(left, progress.left_range)),
      (labelled > 0 || !labelled_at_end) && row("Labelled by the model", number(labelled)),
      labelled_at_end > 0 && row("Rows not asked about", number(labelled_at_end)),
    ),
    h("p.quiet", STAGES[progress.stage](progress), repeats && " Some events come twice, as a check."),
  ];
}

function roughly(count, range) {
  const round = (value) => value.toLocaleString("en", { maximumSignificantDigits: 2 });
  const [fewest, most] = (range ?? [count, count]).map(round);
  return fewest === most ? `about ${most}` : `about ${fewest} to ${most}`;
}

const STAGES = {
  asks_all: () => "This task asks about every event.",
  starting: ({ unseen_labels }) =>
    "The model starts once it has seen enough answers" +
    (unseen_labels ? `. Still short of examples: ${counted(unseen_labels, "label")}.` : "."),
  learning: ({ labelled_at_end, has_proof, proof_due_at }) => {
    if (labelled_at_end === 0) return "Every row is being asked about, so the model has none left to label.";
    if (labelled_at_end)
      return "The model is learning. Once it is good enough, the proof starts. Then the model labels the rest.";
    const when = proof_due_at ? `by ${moment(proof_due_at)}` : "once it has labelled enough";
    return `The model labels what it is sure of.${has_proof ? ` The next proof starts ${when}.` : ""}`;
  },
  proving: () => "The proof has started: your answers now also measure how often the model is wrong.",
  paused: () => "The work is paused, and the rows that are left have only the model's guess.",
  done: () => "No question is left.",
};
