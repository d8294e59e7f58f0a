// Mews under a path of a real nginx, set up as docs/networks.md says, with its default timeouts.
import assert from "node:assert/strict";
import { once } from "node:events";
import fs from "node:fs";
import net from "node:net";
import path from "node:path";
import { test } from "node:test";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { SSEClientTransport } from "@modelcontextprotocol/sdk/client/sse.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { Mews } from "../lib/mews.mjs";
import { Child, scratch, startServer, until } from "../lib/process.mjs";
import { callTool, FIXTURE, PASSWORD, Person } from "./harness.mjs";

async function freePort() {
  const server = net.createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  await once(server.close(), "close");
  return port;
}

async function nginx(port, mews) {
  const page = fs.readFileSync(path.join(import.meta.dirname, "../../docs/networks.md"), "utf8");
  const location = /```nginx\n([^`]+)```/.exec(page)[1].replace("http://127.0.0.1:7411", mews.url);
  const temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map((it) => `${it}_temp_path ${it};`);
  const server = `server { listen 127.0.0.1:${port}; ${location} }`;
  const [folder, user] = [scratch(), process.getuid() === 0 ? "user root;" : ""];
  const config = `${user} daemon off; master_process off; pid nginx.pid; events {} http { access_log off; ${temporary.join(" ")} ${server} }`;
  fs.writeFileSync(path.join(folder, "nginx.conf"), config);
  const child = new Child("nginx", ["-e", "stderr", "-c", "nginx.conf", "-p", folder]);
  await until(
    () => fetch(`http://127.0.0.1:${port}`).catch(() => false),
    () => child.output,
  );
  return child;
}

test("the pages, a sign-in, both transports and a quiet call work under a path of nginx", async (t) => {
  const port = await freePort();
  const base = `http://127.0.0.1:${port}/mews`;
  const slow = {
    command: "node",
    args: [path.join(FIXTURE, "../awkward.mjs"), "stdio", "plain"],
    permission: "always",
  };
  const mews = await new Mews({ public_url: base, mcp_servers: { slow } }).start();
  const proxy = await nginx(port, mews);
  const site = await startServer(path.join(FIXTURE, "../protected.mjs"), ["--only", "request"]);
  const person = await Person.at(mews);
  t.after(() => Promise.all([person.leave(), site.child.stop(), proxy.stop(), mews.stop()]));

  const [outside, quiet] = [
    { url: base, token: mews.token },
    { name: "mcp_slow_echo", arguments: { seconds: 70 } },
  ];
  const calls = [StreamableHTTPClientTransport, SSEClientTransport].map(async (Transport) => {
    const client = new Client({ name: "test", version: "1" });
    const requestInit = { headers: { authorization: `Bearer ${mews.token}` } };
    await client.connect(new Transport(new URL(`${base}/mcp`), { requestInit }));
    return client.callTool(quiet, undefined, { timeout: 200_000 }).finally(() => client.close());
  });
  const answers = Promise.all([...calls, callTool(outside, quiet.name, quiet.arguments)]);

  const strays = [];
  person.page.on("request", (request) => {
    if (new URL(request.url()).port === String(port) && !request.url().startsWith(base)) strays.push(request.url());
  });
  const { token } = await mews.api("POST", "/login/link");
  await fetch(`${base}/api/v1/login/password`, {
    method: "POST",
    headers: { "content-type": "application/json" },
    body: JSON.stringify({ token, password: PASSWORD }),
  });
  await person.open(`${base}/agents`);
  await person.type("Password", PASSWORD);
  await person.press("Log in");
  await person.page.waitForURL(`${base}/agents`);
  for (const address of await person.page.locator("#menu a").evaluateAll((links) => links.map((link) => link.href))) {
    await person.open(address);
    const links = await person.page.locator("a[href^='/']").evaluateAll((links) => links.map((link) => link.href));
    strays.push(...links.filter((link) => !link.startsWith(base)));
  }

  await person.open(`${base}/`);
  // The event stream brings it.
  await mews.api("POST", "/mcp/servers", { name: "crm", url: site.url, permission: "always" });
  await person.press("Connect with OAuth");
  await person.press("Allow");
  await person.sees("Signed in to crm");
  assert.match((await callTool(outside, "mcp_crm_request")).content[0].text, /"x-user":"ada"/);
  await person.press("Manual");
  await person.page.locator("dialog[open] form").first().waitFor();

  assert.deepEqual(strays, []);
  assert.deepEqual(
    (await answers).map(({ content }) => content[0].text),
    ["it works", "it works", "it works"],
  );
});
