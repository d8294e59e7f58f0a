// Lists and calls tools with the official TypeScript SDK, and prints what it got.
// Usage: typescript.mjs MAJOR_VERSION SERVER_JSON CALLS_JSON
// For a list of servers it prints a list, with null for each that failed.
import { setTimeout } from "node:timers/promises";

const [major, serverJson, callsJson] = process.argv.slice(2);
// The second version logs there, and standard output is for the report.
console.debug = console.error;
const info = { name: "typescript", version: major };
/** @typedef {{ url?: string, token?: string, command: string }} Server */
const http = (/** @type {Server} */ { token }) => ({ requestInit: { headers: { authorization: `Bearer ${token}` } } });

/** @param {Server} server */
async function connectVersion1(server) {
  const { Client } = await import("@modelcontextprotocol/sdk/client/index.js");
  const { StdioClientTransport } = await import("@modelcontextprotocol/sdk/client/stdio.js");
  const { StreamableHTTPClientTransport } = await import("@modelcontextprotocol/sdk/client/streamableHttp.js");
  const client = new Client(info);
  const transport = server.url
    ? new StreamableHTTPClientTransport(new URL(server.url), http(server))
    : new StdioClientTransport(server);
  // This version tells the agreed revision only to its transport.
  let revision = "";
  const inform = "setProtocolVersion" in transport ? transport.setProtocolVersion.bind(transport) : undefined;
  const setProtocolVersion = (/** @type {string} */ agreed) => {
    revision = agreed;
    inform?.(agreed);
  };
  await client.connect(Object.assign(transport, { setProtocolVersion }));
  return { client, revision };
}

/** @param {Server} server */
async function connectVersion2(server) {
  const { Client, StreamableHTTPClientTransport } = await import("@modelcontextprotocol/client");
  const { StdioClientTransport } = await import("@modelcontextprotocol/client/stdio");
  const client = new Client(info, { versionNegotiation: { mode: "auto" } });
  await client.connect(
    server.url
      ? new StreamableHTTPClientTransport(new URL(server.url), http(server))
      : new StdioClientTransport(server),
  );
  return { client, revision: client.getNegotiatedProtocolVersion() };
}

/** @param {Server} server */
async function visit(server) {
  const { client, revision } = await (major === "1" ? connectVersion1(server) : connectVersion2(server));
  const tools = (await client.listTools()).tools.map(({ name }) => name);
  const results = [];
  for (const call of JSON.parse(callsJson)) results.push(await client.callTool(call));
  await client.close();
  return { revision, tools, results };
}

const attempt = (/** @type {Server} */ server) =>
  Promise.race([visit(server).catch(() => null), setTimeout(20_000, null)]);
const servers = JSON.parse(serverJson);
const report = await (Array.isArray(servers) ? Promise.all(servers.map(attempt)) : visit(servers));
process.stdout.write(`${JSON.stringify(report)}\n`, () => process.exit());
