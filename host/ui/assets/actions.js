// Sends what `data-api` forms and buttons describe, and shows the outcome.
import { exactJson, FieldError, readFields } from "./fields.js";
import { all, base, dialog, language, load, located, openDialog, refresh, toast, word } from "./page.js";

/** @typedef {import("./fields.js").Json} Json */

/**
 * Throws a refusal's own words.
 * @param {string} method @param {string} path @param {Json} [body] @param {string} [ifMatch]
 */
export async function request(method, path, body, ifMatch) {
  const headers = new Headers({ "accept-language": language, "content-type": "application/json" });
  if (ifMatch) headers.set("if-match", ifMatch);
  const response = await fetch(`${base}/api/v1${path}`, { method, headers, body: JSON.stringify(body) }).catch(() => {
    throw new Error(word("unreachable"));
  });
  if (response.status === 401) throw new Error(word("loggedOut"));
  const text = await response.text();
  /** @type {Json} */
  const answer = response.headers.get("content-type")?.includes("json") ? JSON.parse(text) : {};
  // A slow call has its status before its outcome.
  if (!response.ok || (answer.jsonrpc && answer.error))
    throw new Error(answer.error?.message ?? answer.error ?? word("failed"));
  return { text, answer, etag: response.headers.get("etag") };
}

/** @param {string} question @param {string} detail @param {string} action @returns {Promise<boolean>} */
function confirmed(question, detail, action) {
  const box = /** @type {HTMLDialogElement} */ (document.getElementById("confirm"));
  all("h2", box)[0].textContent = question;
  all("p", box)[0].textContent = detail;
  all("[value=yes]", box)[0].textContent = action;
  box.returnValue = "";
  box.showModal();
  return new Promise((resolve) =>
    box.addEventListener("close", () => resolve(box.returnValue === "yes"), { once: true }),
  );
}

/** `{a.b}` is that value of the answer. Only an answer may lead off this site. @param {string} to @param {Json} answer */
function go(to, answer) {
  const at = (/** @type {string} */ path) => path.split(".").reduce((outer, key) => outer?.[key], answer);
  const whole = /^{([\w.]+)}$/.exec(to);
  const filled = whole
    ? String(at(whole[1]))
    : to.replace(/{([\w.]+)}/g, (_, path) => encodeURIComponent(String(at(path))));
  const url = new URL(located(filled), location.href);
  location.assign((whole ? /^https?:$/.test(url.protocol) : url.origin === location.origin) ? url : `${base}/`);
}

/** Shows what the last change could not see to. */
export function showWarnings() {
  const warnings = sessionStorage.getItem("warnings");
  sessionStorage.removeItem("warnings");
  if (warnings) toast(warnings, "bad");
}

/** In the form's own place for it, else as a toast. @param {unknown} error @param {Element | null} [form] */
export function report(error, form) {
  let text = error instanceof Error ? error.message : String(error);
  if (error instanceof FieldError) {
    text = `${error.field.labels?.[0]?.textContent?.trim() ?? error.field.name}: ${word(text)}`;
    error.field.focus();
  }
  const [place] = form?.isConnected ? all("[data-error]", form) : [];
  if (!place) return toast(text, "bad");
  place.textContent = text;
  place.scrollIntoView({ block: "nearest" });
}

/** @param {HTMLFormElement | null} form */
const contents = (form) => form && JSON.stringify([...new FormData(form)]);

/** @param {HTMLFormElement | null} form @param {HTMLElement | null} button */
export async function act(form, button) {
  const source = /** @type {HTMLElement} */ (form ?? button);
  const busy = button ?? source;
  const options = { ...form?.dataset, ...button?.dataset };
  if (busy.ariaBusy) return;
  const action = button?.textContent?.trim() || button?.ariaLabel || word("confirm");
  if (options.confirm && !(await confirmed(options.confirm, options.confirmDetail ?? "", action))) {
    if ("submit" in options) form?.reset();
    return;
  }
  const sent = contents(form);
  busy.ariaBusy = "true";
  for (const place of all("[data-error]", source)) place.textContent = "";
  try {
    await send(source, form, options);
    // The fields follow the server again, unless the person has gone on typing.
    if (!options.result && !options.go && sent === contents(form)) form?.reset();
    if (options.done) toast(options.done, "good");
  } catch (error) {
    if ("submit" in options) form?.reset();
    report(error, form);
    // The page may have been out of date, or the refusal may have changed something.
    await refresh().catch(() => {});
    return;
  } finally {
    busy.ariaBusy = null;
  }
  // It was changed again on the way.
  if ("submit" in options && changedWhileBusy.delete(source)) await act(form, button);
}

/** @type {WeakSet<HTMLElement>} */
const changedWhileBusy = new WeakSet();

/** @param {HTMLFormElement} form */
export function submitChange(form) {
  if (form.ariaBusy) changedWhileBusy.add(form);
  else form.requestSubmit();
}

/** @param {HTMLElement} source @param {HTMLFormElement | null} form @param {DOMStringMap} options */
async function send(source, form, options) {
  const detail = { body: exactJson(options.body ?? "{}") };
  if (form) await readFields(form, detail.body);
  source.dispatchEvent(new CustomEvent("mews:sending", { bubbles: true, detail }));
  const [method, pattern] = String(options.api).split(" ");
  const path = pattern.replace(/{(\w+)}/g, (_, name) => {
    const value = detail.body[name];
    delete detail.body[name];
    return encodeURIComponent(value);
  });
  const body = ["GET", "DELETE"].includes(method) ? undefined : detail.body;
  const { text, answer, etag } = await request(method, path, body, options.ifMatch);
  // Its next change builds on this one, whether or not the page has followed by then.
  if (etag && options.ifMatch && "submit" in options) source.dataset.ifMatch = etag;
  source.dispatchEvent(new CustomEvent("mews:done", { bubbles: true, detail: { answer } }));
  // Kept for the next page, if there is one.
  if (answer.warnings?.length) sessionStorage.setItem("warnings", answer.warnings.join(" "));
  if (!options.go) showWarnings();

  if (options.go) return go(options.go, answer);
  if (options.result && options.into) await load(all(options.into)[0], options.result, text);
  else if (options.result) await openDialog(options.result, text);
  else if (dialog.contains(source) && !source.closest("[data-load]")) dialog.close();
  // The change is made, whether or not the page can follow.
  await refresh().catch(() => {});
}
