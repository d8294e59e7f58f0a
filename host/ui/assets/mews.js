// Gives the `data-` attributes their behaviour. README.md lists them.
import { act, report, showWarnings, submitChange } from "./actions.js";
import { goLive } from "./live.js";
import {
  addresses,
  all,
  dialog,
  load,
  loadOpen,
  located,
  openDialog,
  refresh,
  showChosenFields,
  showTimes,
  toast,
  word,
} from "./page.js";

const TYPING_PAUSE = 150;
let typing = 0;

/** @param {string} type @param {string} selector @param {(found: any, event: any) => unknown} handle */
export function on(type, selector, handle) {
  const listener = async (/** @type {Event} */ event) => {
    const found = event.target instanceof Element && event.target.closest(selector);
    try {
      if (found) await handle(found, event);
    } catch (error) {
      report(error);
    }
  };
  // `toggle` does not bubble.
  document.addEventListener(type, listener, { capture: type === "toggle" });
}

/** @param {HTMLFormElement} form @param {HTMLButtonElement | null} [button] */
function filter(form, button) {
  clearTimeout(typing);
  const fields = [...new FormData(form), [button?.name, button?.value]].filter(([name, value]) => name && value);
  const search = String(new URLSearchParams(fields.map(([name, value]) => [String(name), String(value)])));
  const place = /** @type {HTMLElement | null} */ (form.closest("[data-load]"));
  const url = Object.assign(new URL(located(place?.dataset.load ?? ""), location.href), { search });
  if (!place) {
    history.replaceState(null, "", url);
    return refresh();
  }
  addresses.set(place, url.href);
  return load(place, url.href);
}

on("submit", "form[data-api], form[data-filter]", (form, event) => {
  event.preventDefault();
  return "filter" in form.dataset ? filter(form, event.submitter) : act(form, event.submitter);
});
on("click", "button[data-api]", (button, event) => {
  // By the second half of a double click, the next approval may have moved under the pointer.
  if (event.detail > 1 || (button.form && button.type === "submit")) return;
  return act(null, button);
});
// These are no submit buttons, since Enter in a field would press the first of those.
on("click", "button[type=button][name]", async (button) => {
  if (!button.form?.matches("[data-filter]")) return;
  await filter(button.form, button);
  if (button.name === "page") button.form.parentElement.scrollIntoView();
});
on("change", "form[data-submit]", submitChange);
on("change", "form", showChosenFields);

on("input", "form[data-filter]", (form) => {
  clearTimeout(typing);
  typing = window.setTimeout(() => filter(form).catch(report), TYPING_PAUSE);
});

on("click", "[data-dialog]", (button) => openDialog(button.dataset.dialog));
on("click", "[data-close]", () => dialog.close());
// What was typed may be a secret.
dialog.addEventListener("close", () => dialog.open || dialog.replaceChildren());
on("toggle", "details[open]", (details, event) => event.target === details && loadOpen(details));

on("click", "[data-copy]", async (button) => {
  const [source] = all(button.dataset.copy);
  getSelection()?.selectAllChildren(source);
  // There is no clipboard over plain HTTP, where the selection has to do.
  if (!navigator.clipboard) return;
  await navigator.clipboard.writeText(source.textContent ?? "");
  toast(word("copied"), "good");
});

on("dragover", ".drop", (_, event) => event.preventDefault());
on("drop", ".drop", (zone, event) => {
  event.preventDefault();
  const input = zone.querySelector("input[type=file]");
  input.files = event.dataTransfer.files;
  input.dispatchEvent(new Event("change", { bubbles: true }));
});

on("change", "[data-preference]", ({ dataset: { preference } }, { target: { value } }) => {
  // biome-ignore lint/suspicious/noDocumentCookie: the Cookie Store API is missing over plain HTTP.
  document.cookie = `mews_${preference}=${value}; path=/; max-age=31536000; samesite=lax`;
  if (preference === "theme") document.documentElement.dataset.theme = value;
  else location.reload();
});

showWarnings();
showTimes(document);
showChosenFields(document);
loadOpen(document).catch(report);
for (const button of all("button[data-auto]")) button.click();
if (all("main[data-live]").length > 0) goLive();
