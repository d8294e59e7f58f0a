// Every page and dialog. `views.test.mjs` checks each in three languages, two themes and two widths.
//
// `path` is an address, or a function of Mews that gives one. `prepare(mews)` adds to what `world.mjs` has set up.
// `clicks` are selectors to click in turn, and `open(page, mews)` does more. `ready` is a selector to wait for.
// `marked` says that MARKUP must then be there to read. `empty` looks at a Mews that nobody has used yet.
import { PAGE_VIEWS } from "./page-views.mjs";

const action = (server, selector) => `#server-${server} ${selector}`;
const transport = (name) => ({ clicks: ["[data-dialog='/servers/edit']", `dialog [value=${name}]`, "dialog summary"] });
const contents = (server) => action(server, "[data-dialog*=contents] >> nth=0");
const link = async (mews) => `/setup?token=${(await mews.api("POST", "/login/link")).token}`;

export const VIEWS = {
  ...PAGE_VIEWS,
  login: { path: "/login" },
  "no-password": { path: "/login", empty: true },
  "new-password": { path: link },
  "setup-password": { path: link, empty: true },
  "setup-import": { path: "/setup/import", ready: "#found li", marked: true },
  "setup-nothing-found": { path: "/setup/import", ready: "#found .empty", empty: true },
  "setup-connect": { path: "/setup/connect" },
  "spent-link": { path: "/setup" },

  servers: { path: "/mcp-settings", marked: true },
  "no-servers": { path: "/mcp-settings", empty: true },
  "servers-no-match": { path: "/mcp-settings?q=nothing" },
  "test-failed": {
    path: "/mcp-settings?q=broken",
    clicks: [action("broken", "[data-api$=test]")],
    ready: "[role=status] pre",
    marked: true,
  },
  "test-passed": { path: "/mcp-settings?q=time", clicks: [action("time", "[data-api$=test]")], ready: ".notice.good" },
  "delete-server": { path: "/mcp-settings", clicks: [action("time", "[data-confirm]")], ready: "#confirm[open]" },
  "add-stdio": { path: "/mcp-settings", ...transport("stdio") },
  "add-http": { path: "/mcp-settings", ...transport("http") },
  "add-wasm": { path: "/mcp-settings", ...transport("wasm") },
  "edit-server": { path: "/mcp-settings", clicks: [action("notes", "[data-dialog*=edit]")], ready: "dialog form" },
  tools: {
    path: "/mcp-settings",
    clicks: [contents("notes"), "dialog li:has-text('marked') summary"],
    ready: "dialog [data-result]",
    marked: true,
  },
  "changed-tool": { path: "/mcp-settings", clicks: [contents("changed")], ready: ".diff ins", marked: true },
  resources: {
    path: "/mcp-settings",
    clicks: [contents("notes"), "dialog [value=resources]"],
    ready: "#resources-list",
  },

  catalog: { path: "/mcp-settings?tab=catalog", clicks: ["#entry-filesystem summary"] },
  "install-with-key": {
    path: "/mcp-settings?tab=catalog&q=brave",
    clicks: ["article [data-dialog]"],
    ready: "dialog form",
  },

  "no-approvals": { path: "/approvals", empty: true },
  approvals: { path: "/approvals", marked: true },
  grants: { path: "/approvals?tab=grants" },
  "approval-history": { path: "/approvals?tab=history" },
  "decided-approval": {
    path: "/approvals?tab=history",
    clicks: ["main li a >> nth=-1"],
    ready: "article",
    marked: true,
  },
};
