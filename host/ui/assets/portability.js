// Imports notes from the browser: Mews picks the files, compares them, and stores them once the person agrees.
import { report, request } from "./actions.js";
import { base64, readFields } from "./fields.js";
import { on } from "./mews.js";
import { all, load, refresh } from "./page.js";

/** @import { Json } from "./fields.js" */
/** @typedef {{ path: string, file: File }} Chosen */

const BATCH_FILES = 500;
const BATCH_BYTES = 2 << 20;
/** In Base64, what the default limit on a request leaves room for. */
const MAX_FILE_BYTES = 20 << 20;
const PATHS_AT_ONCE = 5000;
const SHOWN = 5;

const [form] = /** @type {HTMLFormElement[]} */ (all("#import"));
const [preview] = all("#preview");
/** @type {Chosen[]} */
let chosen = [];
/** The name under which they are imported. A changed file replaces only a note that came under the same one. */
let source = "";

/** @param {Chosen[]} files */
function* batches(files) {
  let [start, bytes] = [0, 0];
  for (const [at, { file }] of files.entries()) {
    if (at > start && (at - start === BATCH_FILES || bytes + file.size > BATCH_BYTES)) {
      yield files.slice(start, at);
      [start, bytes] = [at, 0];
    }
    bytes += file.size;
  }
  if (start < files.length) yield files.slice(start);
}

/** The files that Mews reads, and those among them that are too large to send. */
async function select() {
  const wanted = new Set();
  for (let start = 0; start < chosen.length; start += PATHS_AT_ONCE) {
    const paths = chosen.slice(start, start + PATHS_AT_ONCE).map(({ path }) => path);
    for (const path of (await request("POST", "/memory/imports/select", { paths })).answer.paths) wanted.add(path);
  }
  const read = chosen.filter(({ path }) => wanted.has(path));
  const { files = [], tooLarge = [] } = Object.groupBy(read, ({ file }) =>
    file.size > MAX_FILE_BYTES ? "tooLarge" : "files",
  );
  return { files, tooLarge };
}

function name() {
  const tops = [...new Set(chosen.map(({ path }) => path.split("/")[0]))];
  return tops.slice(0, 3).join(", ") + (tops.length > 3 ? ", …" : "");
}

/** A browser does not say where a folder is, so the person says whether an earlier import of its name was this one. */
async function findSources() {
  const base = name();
  /** @type {Json[]} */
  const imports = (await request("GET", "/memory/imports?limit=1000")).answer.imports;
  const namesakes = imports.filter(
    (one) => !one.rolledBackAt && (one.name === base || one.name.replace(/ \(\d+\)$/, "") === base),
  );
  const earlier = namesakes.filter((one, at) => namesakes.findIndex(({ name }) => name === one.name) === at);
  let fresh = base;
  for (let number = 2; earlier.some(({ name }) => name === fresh); number++) fresh = `${base} (${number})`;
  // Beyond one page of imports, a name may be taken unseen.
  if (imports.length === 1000) fresh = `${base} (${Date.now()})`;
  const [picked] = /** @type {HTMLInputElement[]} */ (all("[name=source]:checked", preview));
  const isEarlier = earlier.some(({ name }) => name === picked?.value);
  source = isEarlier ? picked.value : fresh;
  return { earlier, fresh, picked: picked ? source : null };
}

/** @param {Chosen[]} files @param {HTMLProgressElement} bar @param {(batch: Json) => Promise<void>} send */
async function sendAll(files, bar, send) {
  const common = {};
  await readFields(form, common);
  Object.assign(common, { name: source, source });
  Object.assign(bar, { max: files.length || 1, value: 0 });
  for (const batch of batches(files)) {
    const read = batch.map(async ({ path, file }) => ({ path, base64: await base64(file) }));
    await send({ ...common, files: await Promise.all(read) });
    bar.value += batch.length;
  }
}

/** @typedef {(bar: HTMLProgressElement) => Promise<Json>} Work */

let steps = Promise.resolve();

/** One at a time, in the order that they were asked for. @param {string} id @param {Work} work */
function step(id, work) {
  steps = steps.then(() => show(id, work));
}

/** Shows a step's progress, and then what it gives. @param {string} id @param {Work} work */
async function show(id, work) {
  const [place] = all(id);
  all("[data-error]", form)[0].replaceChildren();
  place.hidden = false;
  form.ariaBusy = "true";
  try {
    const outcome = await work(/** @type {HTMLProgressElement} */ (all("progress", place)[0]));
    await load(preview, "/data-portability/preview", JSON.stringify(outcome));
    if (document.activeElement?.matches("body, main, [type=file]")) all("[tabindex]", preview)[0]?.focus();
  } catch (error) {
    report(error, form);
  } finally {
    place.hidden = true;
    form.ariaBusy = null;
  }
}

/** @param {HTMLProgressElement} bar */
async function compare(bar) {
  const sources = await findSources();
  const { files, tooLarge } = await select();
  /** @type {Json[]} */
  const skipped = tooLarge.map(({ path }) => ({ place: path, reason: form.dataset.tooLarge }));
  const sample = /** @type {string[]} */ ([]);
  const counts = { added: 0, updated: 0, unchanged: 0, skippedCount: skipped.length };
  await sendAll(files, bar, async (batch) => {
    const { answer } = await request("POST", "/memory/imports/preview", batch);
    for (const key of /** @type {const} */ (["added", "updated", "unchanged"])) counts[key] += answer[key];
    counts.skippedCount += answer.skipped.length + answer.conflicts.length;
    for (const note of answer.conflicts.slice(0, SHOWN)) skipped.unshift({ place: note.source, code: "conflict" });
    sample.push(...answer.sample);
    skipped.push(...answer.skipped.slice(0, SHOWN));
  });
  return {
    ...counts,
    ...sources,
    name: name(),
    files: files.length,
    sample: sample.slice(0, SHOWN),
    skipped: skipped.slice(0, 20),
  };
}

/** @param {HTMLProgressElement} bar */
async function store(bar) {
  /** @type {Json} */
  let done = {};
  preview.replaceChildren();
  try {
    await sendAll((await select()).files, bar, async (batch) => {
      const route = done.import ? `/memory/imports/${done.import.id}` : "/memory/imports";
      done = (await request("POST", route, batch)).answer;
    });
  } catch (error) {
    throw done.import ? new Error(`${/** @type {Error} */ (error).message}\n${form.dataset.stopped}`) : error;
  } finally {
    await refresh();
  }
  chosen = [];
  return { import: done.import };
}

/** @param {FileSystemEntry} entry @returns {Promise<Chosen[]>} */
async function walk(entry) {
  if (entry.isFile) {
    const file = await new Promise((...ends) => /** @type {FileSystemFileEntry} */ (entry).file(...ends));
    return [{ path: entry.fullPath.slice(1), file }];
  }
  const reader = /** @type {FileSystemDirectoryEntry} */ (entry).createReader();
  const found = [];
  for (;;) {
    /** @type {FileSystemEntry[]} */
    const some = await new Promise((...ends) => reader.readEntries(...ends));
    if (some.length === 0) return found.flat();
    found.push(...(await Promise.all(some.map(walk))));
  }
}

/** @param {() => Chosen[] | Promise<Chosen[]>} list */
const choose = (list) =>
  step("#comparing", async (bar) => {
    preview.replaceChildren();
    chosen = await list();
    return compare(bar);
  });

on("change", "#import [type=file]", (/** @type {HTMLInputElement} */ input) => {
  const files = [...(input.files ?? [])].map((file) => ({ path: file.webkitRelativePath || file.name, file }));
  // So that the same folder can be chosen again.
  input.value = "";
  return files.length > 0 && choose(() => files);
});
on("change", "#import [name]", () => chosen.length > 0 && step("#comparing", compare));

// A dropped folder is no file that an input could hold.
form.addEventListener("drop", (event) => {
  event.preventDefault();
  event.stopPropagation();
  const entries = [...(event.dataTransfer?.items ?? [])].flatMap((item) => item.webkitGetAsEntry() ?? []);
  if (entries.length > 0) choose(async () => (await Promise.all(entries.map(walk))).flat());
});

on("submit", "#import", (_, event) => {
  event.preventDefault();
  if (!event.submitter) return;
  preview.replaceChildren();
  step("#importing", store);
});
on("reset", "#import", () => {
  chosen = [];
  preview.replaceChildren();
});
