// The Agents and Activity pages.
import assert from "node:assert/strict";
import { until } from "../lib/process.mjs";
import { callTool, fixture, flow, listTools } from "./harness.mjs";

const servers = { notes: fixture("echo,count", { permission: "always" }) };
const row = (page, id) => page.locator(`#tool-${id}`);

flow("a tool set to Never leaves the client's list", { servers }, async ({ person, mews, page }) => {
  const isListed = async () => (await listTools(mews)).includes("mcp_notes_echo");
  const seen = page.locator(".figure .stat");
  await person.open("/mcp-settings");
  await person.navigate("Agents");
  assert.ok(await isListed());
  const [tools, tokens] = await seen.allInnerTexts();
  assert.equal(Number(tools), (await listTools(mews)).length);

  await person.type("Search tools", "echo");
  await person.seesNo("mcp_notes_count");
  await person.press("Never", row(page, "mcp_notes_echo"));
  await until(
    async () => !(await isListed()),
    () => "The tool is still listed.",
  );
  await person.sees(new RegExp(`^${tools - 1}$`), seen.first());
  assert.notEqual(await seen.nth(1).innerText(), tokens);
  assert.equal((await callTool(mews, "mcp_notes_echo"))._meta["mews/outcome"], "denied");

  await person.press("Always", row(page, "mcp_notes_echo"));
  await until(isListed, () => "The tool did not come back.");
});

flow("a new agent gets a token and a list, and emptying that asks", { servers }, async ({ person, mews, page }) => {
  await person.open("/agents");
  await person.press("Add agent");
  await person.type("Name", "test");
  await person.type("Tool list", "mcp_notes_echo");
  await person.press("Add");
  await page.locator("dialog [role=alert]:not(:empty)").waitFor();
  await person.type("Name", "nightly");
  await person.press("Add");
  const agent = { url: mews.url, token: await page.locator("#token").innerText() };
  await person.choose("Snippet for", "codex");
  await person.sees(new RegExp(`mcp_servers.*${agent.token}`, "s"), person.view);
  await person.press("Done");
  assert.deepEqual(await listTools(agent), ["mcp_notes_echo"]);

  await person.press("Also those outside its list");
  await person.press("Add to its list", row(page, "mcp_notes_count"));
  await person.sees("from 2 list entries");
  await person.press("Edit");
  await person.type("Tool list", " ");
  await person.press("Save");
  await person.sees("Give this agent every tool?");
  assert.equal((await listTools(agent)).length, 2);
  await person.press("Save");
  await person.sees("from every server");
  assert.ok((await listTools(agent)).includes("memory_search"));

  await person.press("Token and clients");
  await person.press("Revoke");
  await person.press("Revoke");
  await person.sees("No token");
  await assert.rejects(listTools(agent));
  await person.press("Delete");
  await person.press("Delete");
  await person.seesNo("nightly");
});

flow(
  "calls appear live, filter, and lead to their approval",
  { servers, config: { approvals: { hold: "0s" } } },
  async ({ person, mews, page }) => {
    await person.open("/activity");
    await person.sees("No calls yet");
    await callTool(mews, "mcp_notes_echo", { text: "first" });
    await person.sees("Ran", page.locator("#calls"));

    // What is being typed outlasts the update.
    const { id, secret } = await mews.api("POST", "/turns", { agent: "test", attended: true });
    await person.type("Turn ID", id.slice(0, 9));
    await person.sees("Nothing matches");
    await callTool({ url: mews.url, token: secret }, "mcp_notes_echo", { command: "sudo ls" });
    await page.getByRole("img", { name: "Refusals, Last 24 hours: 1. 50% of calls" }).waitFor();
    await page.keyboard.type(id.slice(9));
    assert.equal(await person.field("Turn ID").inputValue(), id);
    await person.sees("Waiting approval", page.locator("#calls"));
    assert.equal(await page.locator("#calls tbody tr").count(), 1);

    await person.press("Show as a table");
    await person.view.getByRole("columnheader", { name: "Slowest" }).waitFor();
    await person.press("Close");
    await person.press("mcp_notes_echo");
    await person.sees(/^gate$/, person.view);
    await person.press("Open the approval");
    await person.sees("Approve once");
  },
);

flow("a pattern that matches nothing is pointed out", { servers }, async ({ person, mews, page }) => {
  await mews.api("POST", "/agents", { name: "typo", tools: ["mcp_notes_echo", "mcp_ntoes_<b>*"] });
  await person.open("/agents");
  const said = await page.locator("#unmatched").innerText();
  assert.match(said, /agents\.typo\.tools: “mcp_ntoes_<b>\*” matches no tool/);
  assert.doesNotMatch(said, /mcp_notes_echo/);
});
