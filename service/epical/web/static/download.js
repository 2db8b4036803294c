// The user's table with its labels, as a download for those who decide.

import { fetchFile } from "./api.js";
import { fill, h, submitting } from "./dom.js";

/** The browser needs the address only until the download has begun. */
const RELEASE_MILLISECONDS = 60_000;

/** `getFile` gives the table. By default it is made at the click, so that its labels are the current ones. */
export function downloadButton(getFile = () => fetchFile("table")) {
  const note = h("span", { role: "status" });

  async function download() {
    fill(note, h("span.quiet", "Making the file…"));
    try {
      save(await getFile());
      fill(note);
    } catch (error) {
      fill(note, h("span.bad", error.message));
    }
  }

  const attributes = { onclick: submitting(download), "data-key": "download" };
  return h("div.download", h("button.primary", attributes, "Download the labels"), note);
}

function save(file) {
  const href = URL.createObjectURL(file);
  h("a", { href, download: file.name }).click();
  setTimeout(() => URL.revokeObjectURL(href), RELEASE_MILLISECONDS);
}

export const contentInWords = ({ name, is_own }) =>
  is_own
    ? `${name} is your own table, with its label added to each row.`
    : `${name} has the events that the history holds, each with its label.`;

export const outdatedInWords = ({ outdated }) =>
  outdated && `${outdated} is out of date: labels have changed since it was written. `;
