// The JSON API, and the token. A link carries the token in its fragment, which no server or proxy sees.

import { pause } from "./dom.js";

const STORED_TOKEN = "epical.token";
const workersOracle = location.pathname.match(/^\/join\/([^/]+)/)?.[1];
const linkParams = Object.fromEntries(new URLSearchParams(`${location.search}&${location.hash.slice(1)}`));
/** JavaScript would move keys such as "2024" to the front of their object. A mark before them keeps their place. */
const NUMERIC_KEY = /([{,]")(\d+":)/g;
const ORDERED = "\ufdd0";
const REJOIN_SECONDS = 2;
const LONGEST_PAUSE_SECONDS = 1;
/** A replica that is frozen or cut off never replies. After so long, another has taken over. */
const FIRST_PATIENCE_SECONDS = 10;
/** A frame may be refused storage, so its token stays in memory. */
const isFramed = window !== top;
let token;
let rejoining;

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

/** Returns false if the address held a token that is no good. Whoever was signed in then stays so. */
export async function signIn(onDelay) {
  if (workersOracle) {
    token = (await send(`join/${workersOracle}`, { params: linkParams })).token;
    return true;
  }
  const isLink = location.hash.startsWith("#token=");
  token = location.hash.match(/^#token=([\w-]+)/)?.[1];
  const isGood = isLink && (await retry((limit) => send("run", null, limit), onDelay).catch(() => false));
  if (isFramed) return true;
  if (isGood) localStorage.setItem(STORED_TOKEN, token);
  if (isLink) history.replaceState(null, "", "/");
  token = localStorage.getItem(STORED_TOKEN);
  // Another tab has signed out, or signed in as somebody else.
  addEventListener("storage", () => localStorage.getItem(STORED_TOKEN) !== token && location.reload());
  return Boolean(isGood) || !isLink;
}

export function signOut(oracles) {
  for (const oracle of oracles) sendOnLeaving(`oracles/${encodeURIComponent(oracle)}/release`, {});
  if (isFramed) {
    token = undefined;
    return dispatchEvent(new Event("signedout"));
  }
  localStorage.removeItem(STORED_TOKEN);
  location.assign("/");
}

/** It is delivered even if the page closes. If it fails, the leases run out by themselves. */
export const sendOnLeaving = (path, body) => send(path, body, { keepalive: true }).catch(() => {});

/** A file from the service, under the name that it gives. */
export const fetchFile = (path) => send(path, null, { asFile: true });

/** GET without a body, POST with one. */
export async function call(path, body, options) {
  try {
    return await send(path, body, options);
  } catch (error) {
    if (error.status !== 401) throw error;
    if (!workersOracle) {
      dispatchEvent(new Event("signedout"));
      throw error;
    }
    await (rejoining ??= rejoin().finally(() => (rejoining = null)));
    return send(path, body);
  }
}

/** A worker's session ends after twelve hours, and while their invitation is missing. It may come back. */
async function rejoin() {
  for (let wasShutOut = false; ; wasShutOut = true, await pause(REJOIN_SECONDS)) {
    try {
      await signIn();
      return wasShutOut && dispatchEvent(new Event("readmitted"));
    } catch (error) {
      if (!linkParams.invitation || (error.passing && !wasShutOut)) throw error;
      if (!wasShutOut) dispatchEvent(new Event("shutout"));
    }
  }
}

/** Keeps trying while the service is away or busy. Only for requests that count once when sent twice. */
export const insist = (path, body, onDelay) => retry((limit) => call(path, body, limit), onDelay);

async function retry(request, onDelay) {
  let patience = FIRST_PATIENCE_SECONDS;
  for (let seconds = 0.25; ; seconds = Math.min(2 * seconds, LONGEST_PAUSE_SECONDS)) {
    const signal = AbortSignal.timeout(1000 * patience);
    try {
      return await request({ signal });
    } catch (error) {
      if (!error.passing) throw error;
      if (signal.aborted) patience *= 2; // It may simply be a slow request.
      onDelay(error);
      await pause(seconds);
    }
  }
}

async function send(path, body, { asFile, ...options } = {}) {
  let response, text;
  try {
    response = await fetch(`/api/${path}`, {
      method: body ? "POST" : "GET",
      headers: { "Content-Type": "application/json", ...(token && { Authorization: `Bearer ${token}` }) },
      body: body && JSON.stringify(body).replaceAll(`"${ORDERED}`, '"'),
      ...options,
    });
    if (asFile && response.ok) {
      return new File([await response.blob()], decodeURIComponent(response.headers.get("Epical-File-Name")));
    }
    text = await response.text();
  } catch {
    throw new ApiError(0, "The service has stopped, or cannot be reached.");
  }
  const json = response.headers.get("Content-Type") === "application/json" && text;
  const content = json ? JSON.parse(json.replace(NUMERIC_KEY, `$1${ORDERED}$2`), keepLongIntegers) : null;
  if (response.ok) return content;
  throw new ApiError(response.status, content?.detail ?? `The service answered ${response.status}.`);
}

/** A 64-bit account number would otherwise be shown with its last digits changed. */
function keepLongIntegers(_, value, context) {
  return typeof value === "number" && /^-?\d{16,}$/.test(context?.source) ? context.source : value;
}

/** The names and values of an object from the service, in the order in which it wrote them. */
export const entries = (object) =>
  Object.entries(object).map(([key, value]) => [key.replace(ORDERED, ""), value]);

/** A query string, without the values that are missing. */
export const query = (values) =>
  new URLSearchParams(Object.entries(values).filter(([, value]) => value !== undefined && value !== ""));

export const randomId = () => crypto.getRandomValues(new BigUint64Array(1))[0].toString(36);
