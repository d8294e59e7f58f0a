// Keeps the page current, and announces new approvals.
import { all, base, dialog, refresh, word } from "./page.js";

const KINDS = ["approval", "call", "change", "connection", "media", "run", "server", "lagged"];
/** Between two refreshes. */
const PAUSE = 700;
/** For what sends no event: time passing, and what another replica does. */
const POLL = 15_000;

let [isStale, isRefreshing] = [false, false];

const hasTypedText = () =>
  /** @type {HTMLInputElement[]} */ (all("input, textarea")).some(
    (field) => field.value !== field.defaultValue && field.type !== "checkbox",
  );

async function update() {
  isStale = true;
  if (isRefreshing) return;
  isRefreshing = true;
  while (isStale) {
    isStale = false;
    const failure = await refresh().catch((error) => error);
    if (failure?.cause === "login" && !dialog.open && !hasTypedText()) location.reload();
    document.documentElement.toggleAttribute("data-offline", failure?.message === word("unreachable"));
    await new Promise((resume) => setTimeout(resume, PAUSE));
  }
  isRefreshing = false;
}

/** @param {string} kind */
function heard(kind) {
  const isShown = !document.hidden && all("main")[0].dataset.live?.split(" ").includes(kind);
  // The count of approvals is in every tab's title.
  if (isShown || ["approval", "lagged", "open", "error"].includes(kind)) update();
}

/** @param {{ id: string, status: string, agent: string, tool: string }} approval */
function announce({ id, status, agent, tool }) {
  if (status !== "pending" || globalThis.Notification?.permission !== "granted") return;
  const notification = new Notification(word("approval"), { body: `${agent} · ${tool}`, tag: id });
  notification.onclick = () => open(`${base}/approvals?id=${encodeURIComponent(id)}`, "mews-approvals");
}

/** Never ends. @param {BroadcastChannel} tabs */
async function listen(tabs) {
  for (;;) {
    const events = new EventSource(`${base}/api/v1/events`);
    for (const kind of [...KINDS, "open", "error"]) {
      events.addEventListener(kind, () => {
        tabs.postMessage(kind);
        heard(kind);
      });
    }
    events.addEventListener("approval", ({ data }) => announce(JSON.parse(data)));
    // A browser gives up by itself after a proxy's 502.
    await new Promise((resume) => events.addEventListener("error", resume));
    events.close();
    await new Promise((resume) => setTimeout(resume, 2000));
  }
}

export function goLive() {
  // A browser opens six connections to a host, so one tab listens for all.
  const tabs = new BroadcastChannel(`${base}/events`);
  tabs.onmessage = ({ data }) => heard(data);
  if (navigator.locks) navigator.locks.request(`${base}/events`, () => listen(tabs));
  else listen(tabs);
  const poll = () => document.hidden || update();
  document.addEventListener("visibilitychange", poll);
  setInterval(poll, POLL);
}
