// How a state looks. It follows from the label alone, so it is the same everywhere.

import { element } from "./dom.js";

// Okabe and Ito's palette, which people with any common colour blindness can tell apart.
const palette = await fetch(new URL("palette.json", import.meta.url));
const { states: COLOURS, unconfirmed: UNCONFIRMED } = await palette.json();
// Later labels reuse the colours under stripes: [angle, direction] for each round.
const STRIPES = [null, [135, [1, -1]], [45, [1, 1]], [90, [0, 1]], [0, [1, 0]]];
const STRIPE = "#ffffff80";

export const colourOf = (label) => (label ? COLOURS[(label - 1) % COLOURS.length] : UNCONFIRMED);
const stripesOf = (label) => STRIPES[Math.floor((label - 1) / COLOURS.length) % STRIPES.length];

/** The colour of text on a label's colour. */
export const inkOn = (label) => (colourOf(label) === COLOURS[0] ? "#fff" : "#000");

const patterns = new Map();

/** A canvas fill for a label; 0 stands for a regime that is not yet confirmed. */
export function fillOf(label) {
  const stripes = stripesOf(label);
  if (!stripes) return colourOf(label);
  if (!patterns.has(label)) {
    const size = Math.round(8 * devicePixelRatio);
    const tile = new OffscreenCanvas(size, size).getContext("2d");
    const [across, down] = stripes[1];
    tile.fillStyle = colourOf(label);
    tile.fillRect(0, 0, size, size);
    tile.fillStyle = STRIPE;
    for (let x = 0; x < size; x++) {
      for (let y = 0; y < size; y++) {
        if ((x * down - y * across + 2 * size) % size < size / 3) tile.fillRect(x, y, 1, 1);
      }
    }
    patterns.set(label, tile.createPattern(tile.canvas, "repeat"));
  }
  return patterns.get(label);
}

export function badge(label) {
  const node = element("span", { className: "badge" }, label || "?");
  const stripes = stripesOf(label);
  node.style.color = inkOn(label);
  node.style.backgroundColor = colourOf(label);
  if (stripes) {
    const stops = `${STRIPE} 0 2px, #0000 0 6px`;
    node.style.backgroundImage = `repeating-linear-gradient(${stripes[0]}deg, ${stops})`;
    node.style.textShadow = Array(6)
      .fill(`0 0 3px ${colourOf(label)}`)
      .join();
  }
  return node;
}

/** `states` maps labels to what the service says of them. */
export const nameOf = (label, states) =>
  label ? (states.get(label)?.name ?? `State ${label}`) : "Unconfirmed";

/** The `states` that a stream's summary tells of, which is only the present one. */
export const knownStates = ({ state, state_name }) => new Map([[state, { name: state_name }]]);

/** A label's badge and its name. */
export const stateTag = (label, states) =>
  element("span", { className: "state" }, badge(label), element("bdi", {}, nameOf(label, states)));

/** Whether a label still counts as a state. */
export const isLive = ({ merged_into, retired }) => !merged_into && !retired;

/** Why a label no longer counts as a state, if it does not. A forgotten one is not in `states`. */
export function fateOf(label, states) {
  if (label && !states.has(label)) return "forgotten";
  const { merged_into, retired } = states.get(label) ?? {};
  return merged_into ? `merged into ${nameOf(merged_into, states)}` : retired ? "retired" : "";
}
