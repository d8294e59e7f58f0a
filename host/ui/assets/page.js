// Fetches pages and fragments, and puts them in place.
import { patchChildren } from "./patch.js";

/** The path that Mews is served under, without a final slash. */
export const base = new URL("..", import.meta.url).pathname.slice(0, -1);

/** Where a path of Mews's own is. A whole URL stays as it is. @param {string} address */
export const located = (address) => (address.startsWith("/") ? base + address : address);

export const { lang: language } = document.documentElement;
export const dialog = /** @type {HTMLDialogElement} */ (document.getElementById("dialog"));

/** A text of the script's own, in the page's language. @param {string} name */
export const word = (name) => document.getElementById("words")?.dataset[name] ?? name;

/** @param {string} selector @param {ParentNode} [root] @returns {HTMLElement[]} */
export const all = (selector, root = document) =>
  Array.from(root.querySelectorAll(selector), (found) => /** @type {HTMLElement} */ (found));

/** @param {string} text @param {"good" | "bad"} tone */
export function toast(text, tone) {
  const [toasts] = all("#toasts");
  const note = Object.assign(document.createElement("p"), { className: `toast ${tone}`, textContent: text });
  // Shown anew, it lies above an open dialog.
  toasts.togglePopover(false);
  toasts.togglePopover(true);
  toasts.append(note);
  setTimeout(() => note.remove(), tone === "bad" ? 10_000 : 4000);
}

const relative = new Intl.RelativeTimeFormat(language, { numeric: "auto", style: "short" });
const absolute = new Intl.DateTimeFormat(language, { dateStyle: "medium", timeStyle: "medium" });
/** @type {[Intl.RelativeTimeFormatUnit, number][]} */
const UNITS = [
  ["day", 86_400_000],
  ["hour", 3_600_000],
  ["minute", 60_000],
];

/** Only the browser knows the time zone. @param {ParentNode} root */
export function showTimes(root) {
  for (const time of all("time[datetime]", root)) {
    const at = new Date(time.getAttribute("datetime") ?? "");
    if (Number.isNaN(at.getTime())) continue;
    const ahead = at.getTime() - Date.now();
    const [unit, length] = UNITS.find(([, length]) => Math.abs(ahead) >= length) ?? ["second", Infinity];
    time.title = absolute.format(at);
    time.textContent = "exact" in time.dataset ? time.title : relative.format(Math.round(ahead / length) || 0, unit);
  }
}

/** @param {ParentNode} root */
export function showChosenFields(root) {
  for (const fieldset of /** @type {HTMLFieldSetElement[]} */ (all("fieldset[data-when]", root))) {
    const [name, values] = String(fieldset.dataset.when).split("=");
    const value = fieldset.form && new FormData(fieldset.form).get(name);
    fieldset.hidden = fieldset.disabled = !values.split(" ").includes(String(value));
  }
}

/** The latest request for each place: an older answer must not overwrite a newer. @type {WeakMap<Node, unknown>} */
const latest = new WeakMap();

/** Null if a later request has taken over. @param {Node} place @param {string} address @param {string} [posted] */
async function fetchMarkup(place, address, posted) {
  const request = fetch(located(address), { method: posted === undefined ? "GET" : "POST", body: posted });
  latest.set(place, request);
  const response = await request.catch(() => Promise.reject(new Error(word("unreachable"))));
  const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
  if (response.redirected) throw new Error(word("loggedOut"), { cause: "login" });
  if (!response.ok) throw new Error(fresh.querySelector("main p")?.textContent ?? word("failed"));
  showTimes(fresh);
  return latest.get(place) === request ? fresh : null;
}

/** Where a filter has taken a `data-load` element. @type {WeakMap<HTMLElement, string>} */
export const addresses = new WeakMap();

/** @param {HTMLElement} place @param {string} address @param {string} [posted] */
export async function load(place, address, posted) {
  const fresh = await fetchMarkup(place, address, posted);
  if (!fresh) return;
  patchChildren(place, fresh.body);
  showChosenFields(place);
}

/** Fills the `data-load` elements that can be seen. @param {ParentNode} root */
export const loadOpen = (root) =>
  Promise.all(
    all("[data-load]", root)
      .filter((place) => !place.closest("details:not([open]), dialog:not([open])"))
      .map((place) => load(place, addresses.get(place) ?? String(place.dataset.load))),
  );

/** @param {string} address @param {string} [posted] */
export async function openDialog(address, posted) {
  const fresh = await fetchMarkup(dialog, address, posted);
  if (!fresh) return;
  dialog.replaceChildren(...fresh.body.childNodes);
  showChosenFields(dialog);
  if (!dialog.open) dialog.showModal();
  (all("[autofocus]", dialog)[0] ?? all("[data-close]", dialog)[0])?.focus();
  await loadOpen(dialog);
}

/** Brings the page up to date. The dialog's own fields are not part of it. */
export async function refresh() {
  const [page] = all("#page");
  const fresh = await fetchMarkup(page, location.href);
  const content = fresh?.getElementById("page");
  if (!fresh || !content) return;
  const focused = document.activeElement;
  document.title = fresh.title;
  patchChildren(page, content);
  showChosenFields(page);
  if (!focused?.isConnected) all("main")[0].focus({ preventScroll: true });
  await loadOpen(document);
}
