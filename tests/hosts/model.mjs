// A scripted stand-in for a model. It makes the calls of CALLS, a JSON array, one in each answer, and then ends.
// Each request of the conversation is added to the file LOG as a line: `{tools, results, body}`.
// Usage: model.mjs CALLS LOG
import fs from "node:fs";
import http from "node:http";
import { json } from "node:stream/consumers";
import { apis } from "./apis.mjs";

/** @import { Json } from "../fixture/rpc.mjs" */
/** @import { AddressInfo } from "node:net" */

const [script, log] = process.argv.slice(2);
const calls = JSON.parse(script);

/** @param {Json | string} event @returns {string} */
function frame(event) {
  if (typeof event === "string") return `data: ${event}\n\n`;
  return `${event.type ? `event: ${event.type}\n` : ""}data: ${JSON.stringify(event)}\n\n`;
}

const server = http.createServer(async (request, response) => {
  const [path] = (request.url ?? "").split("?");
  const api = Object.entries(apis).find(([ending]) => path.endsWith(ending))?.[1];
  if (!api || request.method !== "POST") return void response.writeHead(404).end();
  const body = /** @type {Json} */ (await json(request));
  const { tools, results } = api.read(body);
  // A request that leaves no choice of tools is an aside, such as for the session's title.
  const isAside = tools.length < 2;
  if (!isAside) fs.appendFileSync(log, `${JSON.stringify({ tools, results, body })}\n`);
  const events = api.events(isAside ? undefined : calls[results.length], `call_${results.length}`);
  response.writeHead(200, { "content-type": "text/event-stream" }).end(events.map(frame).join(""));
});
server.listen(0, "127.0.0.1", () =>
  console.log(`http://127.0.0.1:${/** @type {AddressInfo} */ (server.address()).port}`),
);
