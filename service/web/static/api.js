// The JSON API, and the token. A link carries the token in its fragment, which no server or proxy sees.

import { pause } from "./dom.js";

const STORED_TOKEN = "epical.token";
const workersOracle = location.pathname.match(/^\/join\/([^/]+)/)?.[1];
let token;

export class ApiError extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }

  /** Nothing was refused, so the same request may be sent again. */
  get passing() {
    return [0, 429, 502, 503, 504].includes(this.status);
  }
}

export async function signIn() {
  if (workersOracle) {
    const params = Object.fromEntries(new URLSearchParams(`${location.search}&${location.hash.slice(1)}`));
    token = (await send(`join/${workersOracle}`, { params })).token;
    return;
  }
  const fromLink = location.hash.match(/^#token=([\w-]+)/)?.[1];
  if (fromLink) {
    localStorage.setItem(STORED_TOKEN, fromLink);
    history.replaceState(null, "", "/");
  }
  token = localStorage.getItem(STORED_TOKEN);
}

export function signOut() {
  localStorage.removeItem(STORED_TOKEN);
  location.assign("/");
}

/** GET without a body, POST with one. */
export async function call(path, body) {
  try {
    return await send(path, body);
  } catch (error) {
    if (error.status !== 401) throw error;
    if (!workersOracle) {
      dispatchEvent(new Event("signedout"));
      throw error;
    }
    // A worker's session ends after twelve hours. Their link admits them again.
    await signIn();
    return send(path, body);
  }
}

/** Keeps trying while the service is away or busy. Only for requests that count once when sent twice. */
export async function insist(path, body, onDelay) {
  for (let seconds = 0.25; ; seconds = Math.min(2 * seconds, 4)) {
    try {
      return await call(path, body);
    } catch (error) {
      if (!error.passing) throw error;
      onDelay(error);
      await pause(seconds);
    }
  }
}

async function send(path, body) {
  let response, text;
  try {
    response = await fetch(`/api/${path}`, {
      method: body ? "POST" : "GET",
      headers: { "Content-Type": "application/json", ...(token && { Authorization: `Bearer ${token}` }) },
      body: body && JSON.stringify(body),
    });
    text = await response.text();
  } catch {
    throw new ApiError(0, "The service has stopped, or cannot be reached.");
  }
  const json = response.headers.get("Content-Type") === "application/json" && text;
  const content = json ? JSON.parse(json, keepLongIntegers) : null;
  if (response.ok) return content;
  throw new ApiError(response.status, content?.detail ?? `The service answered ${response.status}.`);
}

/** A 64-bit account number would otherwise be shown with its last digits changed. */
function keepLongIntegers(_, value, context) {
  return typeof value === "number" && /^-?\d{16,}$/.test(context?.source) ? context.source : value;
}
