// Names for states. One that the service could not take is kept, and sent again until it does.

import { reload } from "./address.js";
import { call, identityOf, isPassing, streamPath } from "./api.js";
import { byId, element, setText } from "./dom.js";

export const MAX_NAME_LENGTH = 256;

const unsaved = new Map();
const keyOf = (stream, label) => `${identityOf(stream)}/${label}`;
let sending = Promise.resolve();

addEventListener("beforeunload", (event) => unsaved.size && event.preventDefault());

async function send(key, draft) {
  const { stream, label, name } = draft;
  const path = streamPath(stream.id);
  let trouble = "";
  try {
    // A stream that was made again meanwhile has other states under the same labels.
    if (identityOf(await call(path)) === identityOf(stream)) {
      await call(`${path}/states/${label}`, {}, { method: "PATCH", json: { name } });
    }
  } catch (error) {
    if (isPassing(error) || error.status === 401) {
      return setText(byId("naming-trouble"), "The name will be saved when the service answers.");
    }
    trouble = `The name was not saved: ${error.message}`;
  }
  if (unsaved.get(key) === draft) unsaved.delete(key);
  setText(byId("naming-trouble"), trouble);
  reload();
}

/** Sends what is unsaved, in turn, so that the last name typed is the last to arrive. */
export function saveNames() {
  sending = sending.then(async () => {
    for (const [key, draft] of [...unsaved]) await send(key, draft);
  });
}

/** A field that saves on Enter or on leaving, and goes back on Escape. */
export function nameField(stream, label) {
  const save = () => {
    field.value = field.value.trim();
    if (field.value === field.defaultValue) return;
    field.defaultValue = field.value;
    unsaved.set(keyOf(stream, label), { stream, label, name: field.value || null });
    saveNames();
  };
  const field = element("input", {
    placeholder: `State ${label}`,
    ariaLabel: `Name of state ${label}`,
    title: "Type a name",
    maxLength: MAX_NAME_LENGTH,
    onblur: save,
    onkeydown: ({ key, isComposing }) => {
      if (key === "Enter" && !isComposing) save();
      if (key === "Escape") field.value = field.defaultValue;
    },
  });
  return field;
}

/** Shows the stored name, unless the user has typed another. */
export function showName(field, stream, { label, name }) {
  const isBeingEdited = field.value !== field.defaultValue;
  field.defaultValue = (unsaved.get(keyOf(stream, label)) ?? { name }).name ?? "";
  if (!isBeingEdited && field.value !== field.defaultValue) field.value = field.defaultValue;
}
