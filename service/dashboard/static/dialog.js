// The one dialog, which asks before anything is done to a stream and says why if it fails.

import { reload } from "./address.js";
import { byId, element, setEnabled, setText } from "./dom.js";

const dialog = byId("dialog");
let running = null;

/** A control with its caption. */
export const field = (caption, ...content) =>
  element("label", { className: "field" }, element("span", {}, caption), ...content);

/**
 * `act(signal)` does it, and may return the address to go to. Closing the dialog aborts the signal.
 * `doing` is shown meanwhile.
 */
export function ask({ title, text, fields = [], verb, isFinal, doing = "", act }) {
  const confirm = byId("dialog-confirm");
  const show = (note, trouble = "") => {
    setText(byId("dialog-note"), note);
    setText(byId("dialog-trouble"), trouble);
    setEnabled(confirm, !running);
  };
  byId("dialog-form").onsubmit = async (event) => {
    event.preventDefault();
    if (running) return;
    running = new AbortController();
    const { signal } = running;
    show(doing);
    try {
      const next = await act(signal);
      if (signal.aborted) return;
      dismiss();
      if (next !== undefined) location.hash = next;
    } catch (error) {
      if (signal.aborted) return;
      running = null;
      show("", error.message);
    } finally {
      reload();
    }
  };
  setText(byId("dialog-title"), title);
  setText(byId("dialog-text"), text);
  byId("dialog-fields").replaceChildren(...fields);
  setText(confirm, verb);
  confirm.className = isFinal ? "danger" : "primary";
  show("");
  dialog.showModal();
}

export function dismiss() {
  running?.abort();
  running = null;
  dialog.close();
}

byId("dialog-cancel").onclick = dialog.oncancel = dismiss;
addEventListener("hashchange", dismiss);
