// The operator's part in the sign-in scenarios. It signs in as often as Mews asks, so any limit on that is Mews's own.
import { until } from "../lib/process.mjs";

/** @import { Json, Mews } from "../lib/mews.mjs" */

/** The server's `oauth` settings. @param {Json} context What the suite tells a client of its scenario. */
export function oauthFor({ client_id, client_secret }) {
  const client_metadata_url = "https://conformance-test.local/client-metadata.json";
  const signsIn = process.env.MCP_CONFORMANCE_SCENARIO?.startsWith("auth/");
  const grant = process.env.MCP_CONFORMANCE_SCENARIO?.includes("client-credentials") ? "client_credentials" : undefined;
  return signsIn ? { client_id, client_secret, grant, client_metadata_url } : undefined;
}

/** Signs in until the server is connected and wants no more, and says whether that took any. @param {Mews} mews */
export async function signedIn(mews) {
  for (let rounds = 0; ; rounds++) {
    /** @type {Json} */
    let server = {};
    const isSettled = async () => {
      ({ server } = await mews.api("GET", "/mcp/servers/suite"));
      return server.status !== "connecting";
    };
    await until(isSettled, () => "The server is still connecting");
    if (server.status === "connected" && !server.signIns[0]?.needed) return rounds > 0;
    if (!server.signIns[0]?.needed) throw new Error(`The server is ${server.status}: ${server.error}`);

    // The suite's authorization servers ask nothing, and send the browser straight back.
    const { url } = await mews.api("POST", "/mcp/servers/suite/oauth/start");
    const next = async (/** @type {string} */ page) =>
      (await fetch(page, { redirect: "manual" })).headers.get("location");
    const landing = await next(String(await next(url)));
    if (landing !== "/mcp-settings?signedIn=suite") throw new Error(`The sign-in ended at ${landing}`);
  }
}
