// Reading outlasts a restart or a failover: a view simply waits, under one banner, and then goes on.

import { insist } from "./api.js";
import { h } from "./dom.js";

const waiting = new Set();
const banner = h("p.away", { hidden: true }, "Waiting for the service. This page goes on when it is back.");
document.getElementById("news").before(h("div", { role: "status" }, banner));

/** Every view gets its data through this. It fails only if the service refuses. */
export async function read(path) {
  const request = Symbol(path);
  try {
    return await insist(path, null, () => {
      waiting.add(request);
      banner.hidden = false;
    });
  } finally {
    waiting.delete(request);
    banner.hidden = waiting.size === 0;
  }
}
