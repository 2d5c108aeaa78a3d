// Calls to the service. Addresses are relative, so a proxy may serve it under a prefix.

import { parameters } from "./address.js";

const TOKEN_KEY = "sohmm-token";
const NOTABLE_SKEW = 5; // seconds; a Date header is only good to a second or two

/** A refusal. `problem` is its problem+json body. */
export class Refusal extends Error {
  constructor(status, problem) {
    super(problem.detail ?? `The service answered ${status}.`);
    this.status = status;
    this.problem = problem;
  }
}

/** No reply came, or only part of one. */
export class Unreachable extends Error {
  message = "The service does not answer.";
}

export const unreachable = () => Promise.reject(new Unreachable());

/** Whether the same request may succeed later. */
export const isPassing = (error) => error instanceof Unreachable || error.status >= 500;

export const hasToken = () => Boolean(localStorage.getItem(TOKEN_KEY));

const bearer = (token) => (token ? { Authorization: `Bearer ${token}` } : {});

export const authorization = () => bearer(localStorage.getItem(TOKEN_KEY));

/** Keeps a token in this browser, but never in place of another until the service accepts it. */
export async function offerToken(text) {
  const token = text.trim().replace(/[^ -~]/g, "?"); // a header cannot carry anything but ASCII
  if (!hasToken()) return localStorage.setItem(TOKEN_KEY, token);
  await call("v1/streams", { limit: 1 }, { headers: bearer(token) }).then(
    () => token && localStorage.setItem(TOKEN_KEY, token),
    () => {},
  );
}

let skew = 0;

/** Unix seconds by the service's clock, which the browser's may be far from. */
export const now = () => Date.now() / 1000 + skew;

export const streamPath = (id) => `v1/streams/${encodeURIComponent(id)}`;

/** Tells a stream from one that had its id before. */
export const identityOf = ({ id, created_at }) => `${id}@${created_at}`;

/** Returns a successful response. `json` is a body to send. */
export async function request(path, query = {}, { headers, json, ...options } = {}) {
  const response = await fetch(`${path}?${parameters(query)}`, {
    ...options,
    ...(json && { body: JSON.stringify(json) }),
    headers: {
      ...authorization(),
      ...(json && { "Content-Type": "application/json" }),
      ...headers,
    },
  }).catch(unreachable);
  const ahead = (Date.parse(response.headers.get("Date")) - Date.now()) / 1000;
  skew = Math.abs(ahead) > NOTABLE_SKEW ? ahead : 0;
  // A proxy's own error page is not JSON.
  if (!response.ok) throw new Refusal(response.status, await response.json().catch(() => ({})));
  return response;
}

/** Returns the JSON reply. */
export const call = async (...given) => (await request(...given)).json().catch(unreachable);

/** An id that no stream has or, as a long table's do, begins with. */
export async function unusedId(stem) {
  const firstFrom = async (start) => (await call("v1/streams", { start, limit: 1 })).streams[0]?.id;
  for (let copy = 1; ; copy++) {
    const id = copy === 1 ? stem : `${stem}-${copy}`;
    const [same, longer] = await Promise.all([id, `${id}:`].map(firstFrom));
    if (same !== id && !longer?.startsWith(`${id}:`)) return id;
  }
}
