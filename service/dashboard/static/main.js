// Chooses what to show from the address: #stream=ID, #add, or neither for the first stream.
// A link may add token=TOKEN, which a browser never sends to a server or its logs.

import { hasToken, Refusal, saveToken, Unreachable } from "./api.js";
import { byId } from "./dom.js";
import { Poller } from "./poller.js";
import { linkTo, refreshList } from "./stream-list.js";
import { StreamView } from "./stream-view.js";
import { acceptFiles, showExamples } from "./welcome.js";

const STREAM_INTERVAL = 500;
const LIST_INTERVAL = 2000;

const troubles = { list: null, stream: null };
const address = () => new URLSearchParams(location.hash.slice(1));

function showTrouble(source, error) {
  const unexpected = error && !(error instanceof Refusal || error instanceof Unreachable);
  if (unexpected) console.error(error);
  troubles[source] = error;
  const trouble = troubles.stream ?? troubles.list;
  const locked = trouble?.status === 401;
  byId("locked").hidden = !locked;
  byId("token-refused").hidden = !hasToken();
  byId("trouble").textContent = trouble && !locked ? trouble.message : "";
  if (locked || unexpected || trouble?.status === 404) view.clear();
  byId("welcome").hidden = locked || view.id !== null;
}

const view = new StreamView(() => streamPoller.now());
const streamPoller = new Poller(
  (signal) => view.refresh(signal),
  STREAM_INTERVAL,
  (error) => view.id !== null && showTrouble("stream", error),
);
const listPoller = new Poller(
  async (signal) => {
    const [first] = await refreshList(view.id, signal);
    if (first && view.id === null && !address().has("add")) {
      history.replaceState(null, "", linkTo(first));
      follow();
    }
  },
  LIST_INTERVAL,
  (error) => showTrouble("list", error),
);

function follow() {
  const wanted = address();
  if (wanted.has("token")) {
    saveToken(wanted.get("token"));
    wanted.delete("token");
    history.replaceState(null, "", `#${wanted}`);
  }
  view.open(wanted.get("stream") || null);
  troubles.stream = null;
  document.title = view.id ? `${view.id} · sohmm` : "sohmm";
  byId("welcome").hidden = !wanted.has("add");
  showExamples();
  streamPoller.now();
  listPoller.now();
}

byId("locked").onsubmit = (event) => {
  event.preventDefault();
  saveToken(byId("token").value);
  byId("locked").reset();
  follow();
};
byId("search").oninput = () => listPoller.now();
addEventListener("hashchange", follow);
acceptFiles();
follow();
