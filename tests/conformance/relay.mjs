import { once } from "node:events";
import http from "node:http";
import { pipeline } from "node:stream";

/**
 * The suite sends no credentials, so this stands before Mews and adds the token. Where Host or Origin names the relay
 * it is made to name Mews; any other value passes unchanged, for Mews to judge.
 * @param {string} target @param {string} token
 */
export async function startRelay(target, token) {
  const { host, hostname, port } = new URL(target);
  const server = http.createServer({ noDelay: true }, (request, response) => {
    const headers = request.rawHeaders.map((value, index, all) =>
      index % 2 === 1 && /^(host|origin)$/i.test(all[index - 1]) ? value.replace(ownHost, host) : value,
    );
    headers.push("Authorization", `Bearer ${token}`);
    const onward = http.request({ hostname, port, method: request.method, path: request.url, headers, agent: false });
    onward.on("error", () => response.destroy());
    onward.on("response", (reply) => {
      response.writeHead(Number(reply.statusCode), reply.rawHeaders).flushHeaders();
      pipeline(reply, response, () => {});
    });
    response.on("close", () => onward.destroy());
    request.pipe(onward);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const ownHost = `127.0.0.1:${/** @type {import("node:net").AddressInfo} */ (server.address()).port}`;
  return { url: `http://${ownHost}`, stop: () => server.close().closeAllConnections() };
}
