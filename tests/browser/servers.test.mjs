import assert from "node:assert/strict";
import { once } from "node:events";
import fs from "node:fs";
import http from "node:http";
import path from "node:path";
import { after } from "node:test";
import { scratch, startServer, until } from "../lib/process.mjs";
import { callTool, FIXTURE, fixture, flow, listTools } from "./harness.mjs";

const card = (page, name) => page.getByRole("article", { name, exact: true });
const processOf = async (mews, server) => JSON.parse((await callTool(mews, `mcp_${server}_process`)).content[0].text);

// Before the first flow, since the browser closes once every flow known so far has ended.
const environmentVariables = [
  { name: "DEPOT_TOKEN", description: "From the depot's settings", isRequired: true, isSecret: true },
  { name: "DEPOT_REGION", description: "Where it is" },
  { name: "DEPOT_LEVEL", description: "How much it logs" },
];
const depot = {
  name: "io.github.example/depot",
  description: "Counts the stock",
  version: "1.0.0",
  packages: [{ registryType: "npm", identifier: "depot-mcp", transport: { type: "stdio" }, environmentVariables }],
};
let registryRequests = 0;
const registry = http.createServer((request, answer) => {
  registryRequests++;
  const body = request.url.includes("/versions/") ? { server: depot } : { servers: [{ server: depot }] };
  answer.setHeader("content-type", "application/json").end(JSON.stringify(body));
});
await once(registry.listen(0, "127.0.0.1"), "listening");
after(() => registry.close().closeAllConnections());
const catalog = { official_registry: false, sources: [`http://127.0.0.1:${registry.address().port}`] };

flow("a server is added by hand, tested, refreshed, edited and deleted", {}, async ({ person, page, mews }) => {
  await person.open("/");
  await person.sees("No MCP servers configured");
  await person.press("Manual");
  await person.sees("Add MCP Server");
  await person.type("Name", "my notes");
  await person.type("Command", "node");
  await person.type("Arguments", `${FIXTURE} --only process --instructions "two words`);
  await person.type("Environment variables", "# from .env\nexport KEPT='a=b c'\nDROPPED=1");
  await person.press("More settings");
  await person.press("Always");
  await person.press("Add");
  await person.sees("Arguments: a quote is left open.");
  await person.type("Arguments", `${FIXTURE} --only process --instructions "two words"`);
  await person.press("Add");
  await person.sees("A name is 1 to 64");
  await person.type("Name", "notes");
  await person.press("Add");
  await person.sees("1/1 connected");
  await person.sees("1 tool, 4 resources, 5 prompts");
  const first = await processOf(mews, "notes");
  assert.deepEqual([first.argv.at(-1), first.env.KEPT, first.env.DROPPED], ["two words", "a=b c", "1"]);

  await person.press("Test");
  await person.sees("Connection OK");
  await person.press("Refresh");
  await person.sees("Its lists are up to date");

  await person.press("Edit");
  await person.sees("Edit MCP Server");
  assert.equal(await person.field("Environment variables").inputValue(), "KEPT=***\nDROPPED=***\n");
  await person.type("Environment variables", "KEPT=***\nADDED=2");
  await person.press("Save");
  await person.seesNo("Edit MCP Server");
  const { argv, env } = await processOf(mews, "notes");
  assert.deepEqual([argv, env.KEPT, env.DROPPED, env.ADDED], [first.argv, "a=b c", undefined, "2"]);

  await person.press("Edit");
  await person.type("Arguments", `-e "console.error('no licence file'); process.exit(1)"`);
  await person.press("Save");
  await person.sees("0/1 connected");
  await person.press("Test", card(page, "notes"));
  await person.sees("Test failed");
  await person.sees(/^no licence file/, page.getByRole("status"));

  await person.press("Delete");
  await person.press("Cancel");
  assert.equal((await mews.api("GET", "/mcp/servers")).servers.length, 1);
  await person.press("Delete");
  await person.sees("Delete “notes”?");
  await person.press("Delete");
  await person.sees("No MCP servers configured");
});

flow("a pasted snippet fills the form, and an edit keeps the key", {}, async ({ person, page, t }) => {
  const { child, url } = await startServer(FIXTURE, ["--transport", "http", "--token", "key-of-the-crm"]);
  t.after(() => child.stop());
  await person.context.grantPermissions(["clipboard-write"]);
  await person.open("/mcp-settings");
  await person.press("Manual");
  await person.type("Name", "");
  const snippet = { mcpServers: { crm: { url, headers: { "X-Team": "sales" } } } };
  await page.evaluate((text) => navigator.clipboard.writeText(text), JSON.stringify(snippet, null, 2));
  await page.keyboard.press("ControlOrMeta+v");
  await person.sees("Filled in from the snippet");
  assert.equal(await person.field("URL").inputValue(), url);
  assert.equal(await person.field("Fixed headers").inputValue(), "X-Team: sales");
  await person.type("API key (optional)", "key-of-the-crm");
  await person.press("Add");
  await person.sees("1/1 connected");
  await person.sees("API key", card(page, "crm"));

  await person.press("Edit");
  await person.type("Headers to forward", "X-Org-Id, X-User-Id");
  await person.press("Save");
  await person.press("Test", card(page, "crm"));
  await person.sees("Connection OK");
});

flow("pasted variables are sent unchanged", {}, async ({ person, page }) => {
  const env = {
    PEM: "-----BEGIN-----\nAAAA\nBB==\n-----END-----\n",
    JSON: '{\n"a": 1\n}',
    QUOTED: '"a"',
    PADDED: " a ",
  };
  await person.context.grantPermissions(["clipboard-write"]);
  await person.open("/mcp-settings");
  await person.press("Manual");
  await person.type("Name", "");
  const snippet = { mcpServers: { keyed: fixture("process", { env }) } };
  await page.evaluate((text) => navigator.clipboard.writeText(text), JSON.stringify(snippet));
  await page.keyboard.press("ControlOrMeta+v");
  await person.sees("Filled in from the snippet");
  const [request] = await Promise.all([page.waitForRequest("**/api/v1/mcp/servers"), person.press("Add")]);
  assert.deepEqual(request.postDataJSON().env, env);
  await person.sees("1/1 connected");
});

flow("a wrong key is named, replaced and removed in Edit", {}, async ({ person, page, mews, t }) => {
  const { child, url } = await startServer(FIXTURE, ["--transport", "http", "--token", "key-of-the-crm"]);
  t.after(() => child.stop());
  await mews.api("POST", "/mcp/servers", { name: "crm", url, apiKey: "key-that-is-wrong" });
  const replaceKey = async (key) => {
    await person.press("Edit");
    assert.equal(await person.field("API key (optional)").inputValue(), "***");
    await person.type("API key (optional)", key);
    await person.press("Save");
    await person.seesNo("Edit MCP Server");
  };
  await person.open("/mcp-settings");
  await person.sees("HTTP 401", card(page, "crm"));
  await replaceKey("key-of-the-crm");
  await person.sees("1/1 connected");
  assert.doesNotMatch(await page.content(), /key-of-the-crm/);
  await replaceKey("");
  await person.sees("Connect with OAuth");
  await person.seesNo("API key", card(page, "crm"));
});

flow(
  "a server changes its transport to Wasm, and gets grants",
  { servers: { clock: fixture() } },
  async ({ person, mews }) => {
    await person.open("/mcp-settings");
    await person.press("Edit");
    await person.press("Wasm");
    await person.type("Wasm file", "fetch");
    await person.type("Hosts to reach", "a.example, b.example");
    await person.press("Save");
    await person.sees("1 tool, 0 resources");
    const { command, grants, status } = (await mews.api("GET", "/mcp/servers/clock")).server;
    assert.deepEqual([command, grants.hosts, status], [undefined, ["a.example", "b.example"], "connected"]);
  },
);

flow("a client's server of a project is tried there, and shared", {}, async ({ person, page, mews }) => {
  const project = fs.realpathSync(scratch());
  const keys = { projects: [project], clients: ["codex"], alias: "db", cwd: `\${project}`, isolation: "session" };
  await mews.api("POST", "/mcp/servers", { name: "db-shop", ...fixture("process", { ...keys, permission: "always" }) });
  await person.open("/mcp-settings");
  await person.sees(project, card(page, "db-shop"));
  await person.sees("codex", card(page, "db-shop"));
  await person.press("Share with all clients");
  await person.sees("Every client now sees “db-shop”");
  await person.seesNo("Share with all clients");

  await person.press("Edit");
  await person.press("More settings");
  await person.type("Known to agents as", "orders");
  await person.press("Save");
  await person.sees("orders", card(page, "db-shop"));
  const { server } = await mews.api("GET", "/mcp/servers/db-shop");
  assert.deepEqual([server.projects, server.clients, server.alias], [[project], undefined, "orders"]);

  await person.press(/^1 tool,/);
  await person.press("Try it");
  await person.press("Run");
  await person.sees(new RegExp(`"cwd": ?"${project}"`));
});

// The catalog's own entry is installed; only its package is stood in for.
const programs = scratch();
fs.writeFileSync(path.join(programs, "npx"), `#!/bin/sh\nexec node ${FIXTURE} --only process\n`, { mode: 0o755 });
const env = { PATH: `${programs}:${process.env.PATH}` };

flow("a server is installed from the catalog with a key", { env }, async ({ person, page, mews }) => {
  await person.open("/mcp-settings");
  await person.press("Browse Catalog");
  assert.ok(await person.control("Install", card(page, "Qdrant")).isDisabled());
  await person.sees("Go to Data portability", card(page, "Qdrant"));
  await person.type("Search the catalog", "brave");
  await person.seesNo("Qdrant");
  await person.sees("One-Click Install (API Key Required)");
  await person.press("Setup guide");
  await person.sees("Hide setup guide");
  await person.press("Install");
  await person.type("BRAVE_API_KEY", "key-for-brave-search");
  await person.press("Install & Connect");
  await person.sees(/^Installed$/);
  await person.sees("Hide setup guide");
  await person.press(/^Active/);
  await person.sees("1/1 connected");

  const [{ name }] = (await mews.api("GET", "/mcp/servers")).servers;
  await mews.api("PUT", `/mcp/servers/${name}`, { permission: "always" });
  // Mews takes the key out of what the server says.
  assert.match((await processOf(mews, name)).env.BRAVE_API_KEY, /^(?!key-for)./);
  assert.doesNotMatch(await page.content(), /key-for-brave/);
});

flow("a server is found in a registry, and installed", { env, config: { catalog } }, async ({ person, page, mews }) => {
  const before = registryRequests;
  await person.open("/mcp-settings?tab=catalog");
  await person.type("Search the catalog", "depot");
  await person.sees("Nothing matches");
  assert.equal(registryRequests, before);
  await person.press(page.locator("button[name=online]"));
  await person.sees("Counts the stock");

  await person.press("Install");
  await person.sees("From the depot's settings", person.view);
  await person.type("DEPOT_REGION (optional)", "north");
  assert.equal(await person.field("DEPOT_TOKEN").getAttribute("type"), "password");
  await person.type("DEPOT_TOKEN", "token-of-the-depot");
  await person.press("Show what it runs");
  await person.sees("env.DEPOT_TOKEN: <DEPOT_TOKEN>", person.view);
  await person.type("DEPOT_REGION (optional)", "south");
  await person.press("Install & Connect");
  await person.sees("otherwise than was shown", person.view);
  await person.type("DEPOT_REGION (optional)", "north");
  await person.press("Install & Connect");
  await person.sees(/^Installed$/);

  const { server } = await mews.api("PUT", "/mcp/servers/depot", { permission: "always" });
  assert.equal(server.status, "connected");
  const { DEPOT_TOKEN, DEPOT_REGION, DEPOT_LEVEL } = (await processOf(mews, "depot")).env;
  assert.deepEqual([DEPOT_TOKEN, DEPOT_REGION, DEPOT_LEVEL], ["[REDACTED_BY_MEWS]", "north", undefined]);
});

flow("a memory store is refused, and a blocked one leads to the import", { env }, async ({ person, page, mews }) => {
  await person.open("/mcp-settings");
  await person.press("Manual");
  await person.type("Name", "memory");
  await person.type("Command", "npx -y @modelcontextprotocol/server-memory");
  await person.press("Add");
  await person.sees(/memory/, page.getByRole("alert"));
  assert.equal(await person.field("Arguments").inputValue(), "-y @modelcontextprotocol/server-memory");
  await person.press("Cancel");
  assert.deepEqual((await mews.api("GET", "/mcp/servers")).servers, []);

  const folder = scratch();
  await mews.api("POST", "/mcp/servers", { name: "notes", ...fixture("echo", { cwd: folder }) });
  await person.sees("1/1 connected");
  fs.mkdirSync(path.join(folder, ".obsidian"));
  await person.press("Refresh");
  await person.sees("Blocked: memory store");
  const buttons = await card(page, "notes").getByRole("button").allInnerTexts();
  assert.deepEqual(buttons, ["Edit", "Delete"]);
  await person.press("Import its contents instead");
  await page.getByRole("heading", { name: "Data portability", level: 1 }).waitFor();
});

flow("a person signs in to a server with OAuth", {}, async ({ person, page, mews, t }) => {
  const { child, url } = await startServer(path.join(FIXTURE, "../protected.mjs"), ["--only", "request"]);
  t.after(() => child.stop());
  await mews.api("POST", "/mcp/servers", { name: "crm", url, permission: "always" });
  await person.open("/mcp-settings");
  await person.press("Connect with OAuth");
  await person.press("Deny");
  await person.sees("The sign-in failed");
  await person.press("Connect with OAuth");
  await person.press("Allow");
  await person.sees("Signed in to crm");
  await person.sees("1/1 connected");
  await person.sees(/^OAuth$/, card(page, "crm"));
  assert.match((await callTool(mews, "mcp_crm_request")).content[0].text, /"x-user":"ada"/);

  await mews.api("PUT", "/plugins/media", { settings: { endpoints: { heygen: url } } });
  await mews.api("POST", "/media/providers/heygen");
  await person.sees("Connect with HeyGen", card(page, "heygen"));
  await person.sees("Managed by Settings → Media", card(page, "heygen"));
});

flow("a sign-in that ends on another machine is finished by pasting", {}, async ({ person, page, mews, t }) => {
  const { child, url } = await startServer(path.join(FIXTURE, "../protected.mjs"), ["--only", "request"]);
  t.after(() => child.stop());
  await mews.api("POST", "/mcp/servers", { name: "crm", url, permission: "always" });
  const visit = (await mews.api("POST", "/mcp/servers/crm/oauth/start")).url;
  const agreed = await fetch(new URL("/control", url), { method: "POST", body: JSON.stringify({ visit }) });
  const { location } = await agreed.json();

  await person.open("/mcp-settings");
  await person.press("Finish by pasting");
  await person.type("The address that you were sent back to", location.replace("state=", "state=x"));
  await person.press("Continue");
  await person.sees("This sign-in is unknown", page.getByRole("alert"));
  await person.type("The address that you were sent back to", location);
  await person.press("Continue");
  await person.sees("1/1 connected");
  assert.match((await callTool(mews, "mcp_crm_request")).content[0].text, /"x-user":"ada"/);
});

const tools = path.join(scratch(), "tools.jsonl");
const properties = {
  "file.name": { type: "string" },
  size: { type: "integer" },
  force: { type: "boolean" },
  "tags[]": { type: "array" },
};
fs.writeFileSync(tools, JSON.stringify({ name: "store", inputSchema: { type: "object", properties } }));
const notes = {
  command: "node",
  args: [FIXTURE, "--only", "store,change_list", "--tools", tools],
  permission: "always",
};

flow("a tool is tried, reviewed and switched off", { servers: { notes } }, async ({ person, page, mews }) => {
  await person.open("/mcp-settings");
  await person.press(/^2 tools/);
  await person.type("Filter", "store");
  await person.seesNo("change_list", person.view);
  await person.press("Try it");
  await person.type("file.name (optional)", "a.txt");
  await person.type("size (optional)", "12345678901234567890");
  await person.choose("force (optional)", "false");
  await person.type("tags[] (optional)", '["a"]');
  await person.press("Run");
  await person.sees(/"tags\[]\\":\[\\"a\\"]/);
  await person.sees(/file\.name\\":\\"a\.txt\\",\\"size\\":12345678901234567890,\\"force\\":false/);

  await callTool(mews, "mcp_notes_change_list", { list: "tools", name: "store", description: "Also mails it." });
  await person.sees("Also mails it.", page.locator("ins"));
  await person.press("Accept");
  await person.seesNo("1 tool to review");
  assert.equal(await person.field("Filter").inputValue(), "store");

  await person.press("Never");
  await until(
    async () => !(await listTools(mews)).includes("mcp_notes_store"),
    () => "The tool is still listed.",
  );
});

flow("a live update keeps text, focus and the dialog", {}, async ({ person, page, mews }) => {
  const add = (name) => mews.api("POST", "/mcp/servers", { name, ...fixture("echo", { enabled: false }) });
  for (let number = 10; number < 37; number++) await add(`n${number}`);
  await person.open("/mcp-settings");
  await person.press("Next");
  await person.sees("Page 2 of 2");
  assert.equal(await page.getByRole("article").count(), 2);

  await person.type("Search servers", "fresh");
  await person.sees("Nothing matches");
  await page.keyboard.press("ArrowLeft");
  await add("fresh");
  await card(page, "fresh").waitFor();
  await page.keyboard.type("-");
  assert.equal(await person.field("Search servers").inputValue(), "fres-h");

  await person.press("Manual");
  await person.type("Name", "half-typ");
  await add("later");
  await person.sees("0/29 connected");
  await page.keyboard.type("ed");
  assert.equal(await person.field("Name").inputValue(), "half-typed");
  await page.keyboard.press("Escape");
  assert.equal(await page.evaluate(() => document.activeElement.textContent), "Manual");
});
