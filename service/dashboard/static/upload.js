// A dropped file on its way to being streams: its questions, its progress and its failures.

import { address, linkTo, parameters } from "./address.js";
import { authorization, isPassing, Refusal, streamPath, Unreachable, unusedId } from "./api.js";
import { byId, element, setEnabled, setText, strong } from "./dom.js";
import { plural, whole } from "./format.js";

const MAX_STEM = 60; // leaves room in an id for a number and a series' key
const MAX_MIB = 128; // the service's limit; a browser that is still sending never sees a refusal

let current = null;

/** The part of a file's name that an id can hold. */
const stemOf = (name) =>
  name
    .replace(/(\.\w{1,7})?(\.gz|\.bz2|\.xz)?$/i, "")
    .replaceAll("ß", "ss")
    .normalize("NFKD")
    .replace(/\p{Mark}/gu, "")
    .replace(/[^\w.-]+/g, "-")
    .replace(/^[_.-]+|-+$/g, "")
    .slice(0, MAX_STEM) || "file";

/** Resolves to the reply's last line. `fetch` could not tell how much has been sent. */
function post(path, file, onSent, onLine) {
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    const lastLine = () => JSON.parse(request.responseText.split("\n").at(-2) ?? "null");
    request.open("POST", path);
    for (const header of Object.entries(authorization())) request.setRequestHeader(...header);
    request.upload.onprogress = ({ loaded, total }) => onSent(loaded / total);
    request.onprogress = () => request.status === 200 && lastLine() && onLine(lastLine());
    request.onerror = () => reject(new Unreachable());
    request.onload = async () => {
      if (request.status !== 200) {
        const problem = await new Response(request.responseText).json().catch(() => ({}));
        return reject(new Refusal(request.status, problem));
      }
      const line = lastLine();
      if (line?.streams) resolve(line);
      else reject(line?.detail ? new Refusal(line.status, line) : new Unreachable());
    };
    request.send(file);
  });
}

const button = (text, onclick, className = "") =>
  element("button", { type: "button", className, onclick }, text);

/** Each column is a block of its own, so that a wide table wraps and no cell is cut. */
const previewOf = ({ columns, rows }) =>
  columns.map((name, index) =>
    element("div", {}, strong(name), ...rows.map((row) => element("span", {}, row[index] ?? ""))),
  );

function choicesOf({ choices, multiple }, answer) {
  if (!multiple) return choices.map(({ value, label }) => button(label, () => answer([value])));
  const ticked = () => choices.filter((_, index) => boxes[index].checked).map(({ value }) => value);
  const go = button("Use these", () => ticked().length && answer(ticked()), "primary");
  const onchange = () => setEnabled(go, ticked().length > 0);
  const boxes = choices.map(() => element("input", { type: "checkbox", onchange }));
  onchange();
  return [...choices.map(({ label }, index) => element("label", {}, boxes[index], label)), go];
}

export class Upload {
  #file;
  #answers = {};
  #id = null;

  constructor(file) {
    this.#file = file;
    current = this;
  }

  async send() {
    const { name, size } = this.#file;
    if (size > MAX_MIB * 2 ** 20) {
      return this.show(`It is over ${MAX_MIB} MiB. sohmm send takes a file of any length.`);
    }
    this.show("Reading…", { progress: null });
    try {
      // The id is kept for a retry, which then repeats what was stored and makes no second stream.
      this.#id ??= await unusedId(stemOf(name));
      const query = parameters({ ...this.#answers, name });
      const { streams } = await post(
        `${streamPath(this.#id)}/file?${query}`,
        this.#file,
        (share) =>
          this.show(share < 1 ? "Sending…" : "Reading…", { progress: share < 1 ? share : null }),
        ({ rows, stored }) =>
          rows &&
          this.show(`Finding the regimes: ${whole(stored)} of ${plural(rows, "row")}`, {
            progress: stored / rows,
          }),
      );
      this.#finish(streams);
    } catch (error) {
      await this.#fail(error);
    }
  }

  /** `progress` is a share, or null if it is not known. Only the latest drop has the card. */
  show(text, { progress, controls = [], preview } = {}) {
    if (current !== this) return;
    const hadFocus = byId("upload").contains(document.activeElement);
    byId("upload").hidden = false;
    setText(byId("upload-name"), this.#file.name);
    setText(byId("upload-status"), text);
    byId("upload-progress").hidden = progress === undefined;
    if (progress == null) byId("upload-progress").removeAttribute("value");
    else byId("upload-progress").value = progress;
    byId("upload-controls").replaceChildren(...controls);
    byId("upload-preview").replaceChildren(...(preview ? previewOf(preview) : []));
    if (hadFocus) byId("upload").focus();
  }

  #finish(streams) {
    if (current !== this) return;
    byId("upload").hidden = true;
    const wanted = streams.length > 1 ? { search: `${this.#id}:` } : { stream: streams[0] };
    if (address().has("add")) location.hash = linkTo(wanted);
  }

  async #fail(error) {
    const chooseAgain = button("Choose the file again", () => byId("file").click());
    // A browser will not read a file that was saved again, and that looks like a lost connection.
    const isReadable = await this.#file
      .slice(0, 1)
      .arrayBuffer()
      .then(Boolean, () => false);
    if (!isReadable) {
      return this.show("It has changed since it was chosen.", { controls: [chooseAgain] });
    }
    if (error.status === 409) this.#id = null; // someone else took it meanwhile
    if (isPassing(error) || [401, 409].includes(error.status)) {
      const controls = [button("Try again", () => this.send(), "primary")];
      return this.show(error.message, { controls });
    }
    const { question, preview } = error.problem;
    const answerWith = (answers) => {
      this.#answers = answers;
      this.#id = null;
      this.send();
    };
    const answer = (values) => answerWith({ ...this.#answers, [question.option]: values });
    const controls = question ? choicesOf(question, answer) : [chooseAgain];
    if (Object.keys(this.#answers).length)
      controls.push(button("Start over", () => answerWith({})));
    this.show(question?.text ?? error.message, { controls, preview });
  }
}
