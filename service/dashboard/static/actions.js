// What can be done with a stream: download it, or delete it.

import { request, streamPath, unreachable } from "./api.js";
import { ask } from "./dialog.js";
import { byId, element, onPress, setEnabled, setText } from "./dom.js";
import { plural } from "./format.js";
import { titleOf } from "./heading.js";
import { isLocal } from "./time.js";

const MAX_INTERVALS = 100_000; // the longest page
const SAVING_TIME = 60_000; // for the browser to copy a download out of the page's memory

/** A plain link could not carry the token, so the file is fetched and then saved. */
async function download(button, name, path, query) {
  setEnabled(button, false);
  setText(byId("action-note"), `Preparing ${name}…`);
  setText(byId("action-trouble"), "");
  try {
    const reply = await request(path, { ...query, format: "csv" });
    if (reply.headers.has("Link"))
      throw new Error("it has too many intervals; choose longer ones.");
    const href = URL.createObjectURL(await reply.blob().catch(unreachable));
    element("a", { href, download: name }).click();
    setTimeout(() => URL.revokeObjectURL(href), SAVING_TIME);
  } catch (error) {
    setText(byId("action-trouble"), `${name} was not saved: ${error.message}`);
  }
  setText(byId("action-note"), "");
  setEnabled(button, true);
}

/** The intervals begin at the midnight before the first value, in the stream's or the chosen zone. */
function usageQuery({ clock, first_t, settings }) {
  const first = clock.elapsed ? null : clock.at(first_t);
  const chosen = isLocal() ? Intl.DateTimeFormat().resolvedOptions().timeZone : "UTC";
  const timeZone = settings.timezone ?? chosen;
  // Swedish writes a date as ISO 8601 does.
  const day = first === null ? null : new Date(1000 * first).toLocaleDateString("sv", { timeZone });
  return {
    every: byId("usage-every").value,
    since: day && `${day}T00:00`,
    timezone: timeZone,
    limit: MAX_INTERVALS,
  };
}

function askToDelete(stream) {
  const size = plural(stream.t + 1 - stream.first_t, "value");
  ask({
    title: `Delete ${titleOf(stream)}?`,
    text: `Its ${size}, its states and its events will be gone for good.`,
    verb: "Delete",
    isFinal: true,
    async act(signal) {
      await request(streamPath(stream.id), {}, { method: "DELETE", signal }).catch(
        (error) => error.status === 404 || Promise.reject(error),
      );
      return "";
    },
  });
}

export function showActions(stream) {
  const path = streamPath(stream.id);
  const [history, usage] = [byId("download"), byId("download-usage")];
  onPress(history, () =>
    download(history, `${stream.id}.csv`, `${path}/history`, { limit: "all", smoothed: true }),
  );
  onPress(usage, () => {
    const query = usageQuery(stream);
    download(usage, `${stream.id}-usage-${query.every}.csv`, `${path}/usage`, query);
  });
  byId("usage").hidden = stream.clock.last === null;
  onPress(byId("delete"), () => askToDelete(stream));
}

addEventListener("hashchange", () => setText(byId("action-trouble"), ""));
