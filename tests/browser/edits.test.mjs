// Edits that overlap, and what the pages say of a change.
import assert from "node:assert/strict";
import fs from "node:fs";
import { fixture, flow } from "./harness.mjs";
import { TEST_POLICY } from "./page-world.mjs";

const servers = { notes: fixture("echo,count", { permission: "always" }) };
const STALE = /has been changed since you read it/;

flow("a stale dialog is refused and keeps what was typed", { servers }, async ({ person, mews, page }) => {
  /** Saves the open dialog after another edit, and gives what is then stored. */
  async function overlap(path, other, label, typed) {
    await person.type(label, typed);
    await mews.api("PUT", path, other);
    await person.press("Save");
    await person.sees(STALE, person.view);
    assert.equal(await person.field(label).inputValue(), typed);
    return mews.api("GET", path);
  }
  await person.open("/mcp-settings");
  await person.press("Edit");
  const { server } = await overlap("/mcp/servers/notes", { permission: "never" }, "Command", "deno");
  assert.deepEqual([server.permission, server.command], ["never", "node"]);

  await mews.api("POST", "/agents", { name: "nightly" });
  await person.open("/agents?name=nightly");
  await person.press("Edit");
  const { agent } = await overlap("/agents/nightly", { tools: ["mcp_notes_echo"] }, "Tool list", "mcp_*");
  assert.deepEqual(agent.tools, ["mcp_notes_echo"]);

  const rules = [{ action: "deny", tool: "echo" }];
  await person.open("/plugins?name=gate");
  await person.press("Edit settings");
  await person.press("Add");
  await person.choose("Action", "Ask", page.locator(".item"));
  const { plugin } = await overlap("/plugins/gate", { settings: { rules } }, "Tool", "count");
  assert.deepEqual(plugin.settings, { rules });
});

flow("a page that is behind undoes no Never and no level", { servers }, async ({ person, mews, page }) => {
  /** Opens a page that does not learn of later changes. */
  async function openFrozen(address) {
    await person.open(address);
    await page.route(page.url(), (route) => route.abort());
  }
  await page.route("**/api/v1/events", () => {});
  await openFrozen("/agents");
  await mews.api("PUT", "/agents/test/tools/mcp_notes_echo", { permission: "never" });
  await person.press("Ask", page.locator("#tool-mcp_notes_echo"));
  await person.sees(STALE);
  assert.equal((await mews.api("GET", "/agents/test/tools?q=notes_echo")).tools[0].permission, "never");

  const settings = { levels: { mail: "approve" } };
  await openFrozen("/plugins?tab=autonomy");
  await mews.api("PUT", "/plugins/autonomy", { settings });
  await person.press("Approve", page.getByRole("radiogroup", { name: "Deploying" }));
  await person.sees(STALE);
  assert.deepEqual((await mews.api("GET", "/plugins/autonomy")).plugin.settings, settings);
});

flow("hidden settings survive a save, which Changes shows", {}, async ({ person, mews }) => {
  const settings = { key: "plain", salt: "grain", peers: [{ host: "a", pin: "1234" }] };
  const component = fs.readFileSync(TEST_POLICY, "base64");
  await mews.api("POST", "/plugins", { component, settings, mode: "monitor" });
  await person.open("/plugins?name=test-policy");
  await person.press("Replay");
  await person.sees("No call was replayed");
  await person.press("Edit settings");
  await person.type("key", "other");
  await person.press("Save");
  await person.sees("Saved");
  const { changes } = await mews.api("GET", "/changes");
  assert.deepEqual(changes[0].summary, ['settings.key: "plain" → "other"']);
  await person.open("/activity?tab=changes");
  await person.sees('settings.key: "plain" → "other"');
});

const rules = [{ action: "ask", agent: "nightly" }];
const config = { agent: { tool_return_directly: ["mcp_notes_echo"] }, plugins: { gate: { settings: { rules } } } };

flow("what the config file still names is reported", { config, servers }, async ({ person, mews }) => {
  await person.open("/mcp-settings");
  await person.press("Edit");
  await person.type("Name", "jottings");
  await person.press("Save");
  await person.sees(/agent.tool_return_directly in the config file/);

  await mews.api("POST", "/agents", { name: "nightly" });
  await person.open("/agents?name=nightly");
  await person.press("Delete");
  await person.press("Delete");
  await person.sees(/plugins.gate.settings.rules.0.agent in the config file/);
});
