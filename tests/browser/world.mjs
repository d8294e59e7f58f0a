// One Mews with something in every state, and markup wherever other people write.
import fs from "node:fs";
import path from "node:path";
import { after } from "node:test";
import { Mews } from "../lib/mews.mjs";
import { scratch, startServer, until } from "../lib/process.mjs";
import { callTool, FIXTURE, fixture } from "./harness.mjs";

/** Breaks out of an attribute or a text area. As markup, it would leave an element with the class `injected`. */
export const MARKUP = `"'></textarea></pre><img class=injected src=x>`;

/** A home folder in which Cursor has three servers. */
export function homeWithClient() {
  const home = scratch();
  const mcpServers = {
    files: fixture("read"),
    unwanted: { command: "node", args: [FIXTURE, "--instructions", MARKUP] },
    memory: { command: "mcp-server-memory" },
  };
  fs.mkdirSync(path.join(home, ".cursor"));
  fs.writeFileSync(path.join(home, ".cursor/mcp.json"), JSON.stringify({ mcpServers }));
  return home;
}

export async function populated() {
  const config = { approvals: { hold: "0s" }, mcp_servers: { declared: fixture("echo", { permission: "always" }) } };
  const mews = await new Mews(config, { HOME: homeWithClient() }).start();
  const tools = path.join(mews.folder, "tools.jsonl");
  const properties = {
    [MARKUP]: { type: "string", description: MARKUP },
    count: { type: "integer" },
    mode: { enum: ["fast", MARKUP] },
  };
  fs.writeFileSync(
    tools,
    JSON.stringify({ name: "marked", description: MARKUP, inputSchema: { type: "object", properties } }),
  );
  const guarded = await startServer(path.join(FIXTURE, "../protected.mjs"), []);
  after(() => guarded.child.stop());
  for (const server of [
    { name: "guarded", url: guarded.url },
    {
      name: "notes",
      command: "node",
      args: [FIXTURE, "--only", "marked,echo,change_list", "--tools", tools, "--instructions", MARKUP],
      env: { LEVEL: "debug" },
    },
    { name: "changed", ...fixture("echo,change_list", { permission: "always" }) },
    { name: "broken", command: "node", args: ["-e", "console.error(process.argv[1]); process.exit(3)", MARKUP] },
    { name: "resting", url: "https://crm.example/mcp", apiKey: "key-for-the-crm", enabled: false },
    { name: "time", component: "time" },
  ]) {
    await mews.api("POST", "/mcp/servers", server);
  }
  const vault = scratch();
  await mews.api("POST", "/mcp/servers", { name: "vault", ...fixture("echo", { cwd: vault }) });
  fs.mkdirSync(path.join(vault, ".obsidian"));
  await mews.api("POST", "/mcp/servers/vault/test");
  await callTool(mews, "mcp_declared_echo", { text: MARKUP });
  await callTool(mews, "mcp_changed_change_list", { list: "tools", name: "echo", description: MARKUP });
  await until(
    async () => (await mews.api("GET", "/mcp/servers/changed")).server.needsReview,
    () => "No tool changed.",
  );
  const rejected = await callTool(mews, "mcp_notes_echo", { text: MARKUP });
  await mews.api("POST", `/approvals/${rejected._meta["mews/approvalId"]}/reject`, { reason: MARKUP });
  const granted = await callTool(mews, "mcp_notes_echo", { text: "granted" });
  await mews.api("POST", `/approvals/${granted._meta["mews/approvalId"]}/approve`, { scope: "conversation" });
  await callTool(mews, "mcp_notes_marked", {
    [MARKUP]: MARKUP,
    path: "report\u202Efdp.exe",
    options: { force: true, tags: ["a", "b"] },
  });
  await callTool(mews, "mcp_declared_echo", { command: "sudo rm -rf /var/cache" });
  return mews;
}
