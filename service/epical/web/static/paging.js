// A list that is fetched a page at a time.

import { complain, fill, h } from "./dom.js";

export const PAGE = 20;

/** `fetchAfter(last)` gives the page that follows an entry, or the first page. `start()` begins the list anew. */
export function pagedList(fetchAfter, row, nothing) {
  const list = h("ol.card.results");
  const more = h("button.more", { hidden: true, onclick: () => load().catch(complain) }, "Show more");
  let last;
  let turn = 0;

  async function load() {
    const [own, after] = [++turn, last];
    const page = await fetchAfter(after);
    if (own !== turn) return;
    const rows = page.map(row);
    if (after) list.append(...rows);
    else fill(list, rows.length ? rows : h("li.quiet", nothing));
    // The keyboard goes on from the first new row, and not from beyond the last.
    if (after) rows[0]?.querySelector("button").focus();
    last = page.at(-1);
    more.hidden = page.length < PAGE;
  }

  function start() {
    last = undefined;
    more.hidden = true;
    load().catch(complain);
  }

  return { element: h("div", list, more), start };
}
