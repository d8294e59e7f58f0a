// Lists and calls tools with the official TypeScript SDK, and prints what it got.
// Usage: typescript.mjs MAJOR_VERSION SERVER_JSON CALLS_JSON
const [major, serverJson, callsJson] = process.argv.slice(2);
const server = JSON.parse(serverJson);
const info = { name: "typescript", version: major };
const http = { requestInit: { headers: { authorization: `Bearer ${server.token}` } } };

async function connectVersion1() {
  const { Client } = await import("@modelcontextprotocol/sdk/client/index.js");
  const { StdioClientTransport } = await import("@modelcontextprotocol/sdk/client/stdio.js");
  const { StreamableHTTPClientTransport } = await import("@modelcontextprotocol/sdk/client/streamableHttp.js");
  const client = new Client(info);
  const transport = server.url
    ? new StreamableHTTPClientTransport(new URL(server.url), http)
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

async function connectVersion2() {
  const { Client, StreamableHTTPClientTransport } = await import("@modelcontextprotocol/client");
  const { StdioClientTransport } = await import("@modelcontextprotocol/client/stdio");
  const client = new Client(info, { versionNegotiation: { mode: "auto" } });
  await client.connect(
    server.url ? new StreamableHTTPClientTransport(new URL(server.url), http) : new StdioClientTransport(server),
  );
  return { client, revision: client.getNegotiatedProtocolVersion() };
}

const { client, revision } = await (major === "1" ? connectVersion1() : connectVersion2());
const tools = (await client.listTools()).tools.map(({ name }) => name);
const results = [];
for (const call of JSON.parse(callsJson)) results.push(await client.callTool(call));
await client.close();
console.log(JSON.stringify({ revision, tools, results }));
