// The list of streams, with each one's state, count and last update.

import { call } from "./api.js";
import { byId, element, keepChildren, muted } from "./dom.js";
import { ago, plural } from "./format.js";
import { badge } from "./labels.js";

const MAX_SHOWN = 100;
const SEARCHABLE_FROM = 10;

export const linkTo = (id) => `#${new URLSearchParams({ stream: id })}`;

async function find(text, signal) {
  const found = [];
  let start = null;
  do {
    const page = await call(
      "v1/streams",
      { start, limit: text ? null : MAX_SHOWN + 1 },
      { signal },
    );
    found.push(...page.streams.filter(({ id }) => id.toLowerCase().includes(text)));
    start = page.next;
  } while (start !== null && found.length <= MAX_SHOWN);
  return found;
}

/** Loads and shows the streams that match the search, and returns their ids. */
export async function refreshList(currentId, signal) {
  const text = byId("search").value.trim().toLowerCase();
  const found = await find(text, signal);
  const shown = found.slice(0, MAX_SHOWN);
  const ids = shown.map((stream) => stream.id);
  const links = keepChildren(byId("streams"), ids, (id) => element("a", { href: linkTo(id) }));
  shown.forEach(({ id, t, state, state_name, state_count, updated_at }, index) => {
    const facts = [state_name, plural(state_count, "state"), ago(updated_at)];
    links[index].ariaCurrent = String(id === currentId);
    links[index].title = id;
    links[index].replaceChildren(
      element("strong", {}, id),
      t < 0 ? "" : badge(state),
      muted(facts.filter(Boolean).join(" · ")),
    );
  });
  byId("search").hidden = !text && found.length < SEARCHABLE_FROM;
  const nothing = text ? "No stream matches." : "No streams yet.";
  const more = found.length > MAX_SHOWN ? `The first ${MAX_SHOWN}. Search for others.` : "";
  byId("streams-note").textContent = found.length ? more : nothing;
  return ids;
}
