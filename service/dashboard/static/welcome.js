// The page for adding data: what to type, and a place to drop a file.

import { call, hasToken, streamPath } from "./api.js";
import { byId, element } from "./dom.js";
import { linkTo } from "./stream-list.js";

const MAX_STEM = 120; // leaves room in an id for a number
const NDJSON = /\.(ndjson|jsonl)$/i;

export function showExamples() {
  const base = new URL(".", location).href;
  const header = hasToken() ? ` -H "Authorization: Bearer $SOHMM_TOKEN"` : "";
  byId("curl-example").textContent =
    `curl${header} -d '{"value": 2.4}' \\\n  ${base}v1/streams/pump/observations`;
  byId("send-example").textContent = `sohmm send readings.csv --url ${base.slice(0, -1)}`;
}

/** An id made of the file's name that no stream has, so a drop never adds to other data. */
async function unusedId(file) {
  const stem =
    file.name
      .replace(/\.[^.]*$/, "")
      .normalize("NFKD")
      .replace(/\p{Mark}/gu, "")
      .replace(/[^\w.:-]+/g, "-")
      .replace(/^[_.:-]+|-+$/g, "")
      .slice(0, MAX_STEM) || "file";
  for (let copy = 1; ; copy++) {
    const id = copy === 1 ? stem : `${stem}-${copy}`;
    try {
      await call(streamPath(id));
    } catch (error) {
      if (error.status === 404) return id;
      throw error;
    }
  }
}

function showProgress(text, { failed = false } = {}) {
  byId("upload").hidden = false;
  byId("upload-status").textContent = text;
  byId("upload-progress").hidden = failed;
  byId("upload-retry").hidden = !failed;
}

function choices() {
  const query = {};
  const typed = new URLSearchParams(byId("upload-options").value.trim());
  for (const [key, value] of [...typed, ...new FormData(byId("upload"))]) {
    (query[key] ??= []).push(value);
  }
  return query;
}

function offerColumns(names) {
  const box = (value) => element("input", { type: "checkbox", name: "column", value });
  byId("upload-columns").replaceChildren(
    ...names.map((name) => element("label", {}, box(name), " ", name)),
  );
}

async function upload(file) {
  showProgress(`Finding the regimes in ${file.name}…`);
  try {
    const id = await unusedId(file);
    const type = NDJSON.test(file.name) ? "application/x-ndjson" : "text/csv";
    const request = { method: "POST", body: file, headers: { "Content-Type": type } };
    await call(`${streamPath(id)}/observations`, { ...choices(), expected_t: 0 }, request);
    byId("upload").hidden = true;
    location.hash = linkTo(id);
  } catch (error) {
    const columns = error.problem?.columns;
    if (columns) offerColumns(columns);
    // A browser that is still sending may never see the refusal of a file that is too long.
    const advice = error.status ? "" : " If the file is very long, use sohmm send.";
    const choose = "tick one column, or several to model them together.";
    showProgress(`${file.name}: ${columns ? choose : error.message + advice}`, { failed: true });
  }
}

function take(files) {
  if (!files.length) return;
  location.hash = "add";
  byId("upload").reset();
  offerColumns([]);
  const [file] = files;
  byId("upload").onsubmit = (event) => {
    event.preventDefault();
    upload(file);
  };
  if (files.length === 1) return upload(file);
  showProgress("Drop one file at a time. sohmm send takes many at once.");
  byId("upload-progress").hidden = true;
}

export function acceptFiles() {
  byId("file").onchange = ({ target }) => {
    take([...target.files]);
    target.value = "";
  };
  const onFiles = (handle) => (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    document.body.classList.toggle("dragging", event.type === "dragover");
    handle?.([...event.dataTransfer.files]);
  };
  document.ondragover = document.ondragleave = onFiles();
  document.ondrop = onFiles(take);
}
