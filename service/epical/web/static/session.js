// Keeps the page's copy of the labels and guidelines as the service has them.

import { call } from "./api.js";
import { repeat } from "./dom.js";

const POLL_SECONDS = 3;

/** The session changes in place, and the window then gets a "sessionchanged" event. */
export async function refreshSession(session) {
  const fresh = await call("session").catch(() => session);
  if (JSON.stringify(fresh) === JSON.stringify(session)) return;
  Object.assign(session, fresh);
  dispatchEvent(new Event("sessionchanged"));
}

export const followSession = (session, signal) => repeat(POLL_SECONDS, signal, () => refreshSession(session));
