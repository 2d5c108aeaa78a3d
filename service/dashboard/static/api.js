// Calls to the service. Addresses are relative, so a proxy may serve it under a prefix.

const TOKEN_KEY = "sohmm-token";

/** A refusal. `problem` is its problem+json body. */
export class Refusal extends Error {
  constructor(status, problem) {
    super(problem.detail ?? `The service answered ${status}.`);
    this.status = status;
    this.problem = problem;
  }
}

/** No reply came. */
export class Unreachable extends Error {
  message = "The service does not answer.";
}

export const hasToken = () => Boolean(localStorage.getItem(TOKEN_KEY));

/** Keeps the token in this browser. A header cannot carry anything but ASCII. */
export function saveToken(token) {
  localStorage.setItem(TOKEN_KEY, token.trim().replace(/[^ -~]/g, "?"));
}

export function authorization() {
  return hasToken() ? { Authorization: `Bearer ${localStorage.getItem(TOKEN_KEY)}` } : {};
}

export const streamPath = (id) => `v1/streams/${encodeURIComponent(id)}`;

/** Returns the JSON reply. In `query`, an array repeats its key and null leaves it out. */
export async function call(path, query = {}, { headers, ...options } = {}) {
  const pairs = Object.entries(query).flatMap(([key, values]) =>
    [values ?? []].flat().map((value) => [key, value]),
  );
  const response = await fetch(`${path}?${new URLSearchParams(pairs)}`, {
    ...options,
    headers: { ...authorization(), ...headers },
  }).catch(() => Promise.reject(new Unreachable()));
  // A proxy's own error page is not JSON.
  if (!response.ok) throw new Refusal(response.status, await response.json().catch(() => ({})));
  return response.json();
}
