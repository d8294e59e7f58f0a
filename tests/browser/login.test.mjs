import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import http from "node:http";
import path from "node:path";
import { test } from "node:test";
import { Mews } from "../lib/mews.mjs";
import { callTool, fixture, flow, PASSWORD, Person } from "./harness.mjs";
import { homeWithClient } from "./world.mjs";

const env = {
  get HOME() {
    return homeWithClient();
  },
};

flow("the first start leads through the set-up", { env, loggedIn: false }, async ({ person, page, mews }) => {
  await person.open("/approvals");
  await person.sees("No password has been chosen yet");
  const link = await mews.child.printed(/(http:\S+\/setup\?token=\w+)\n/);
  await person.open(link);
  await person.type("Password", "short");
  await person.press("Continue");
  await person.sees("A password has 10 to 256 characters.");
  await person.type("Password", PASSWORD);
  await person.press("Continue");

  await person.sees("Refused");
  await person.press("unwanted");
  await person.press("Import");
  await person.sees("Imported");
  await person.press("Continue");
  await person.sees("Switch off the imported entries");
  await person.sees("These go through Mews, so their tools get new names");
  await person.press("Connect");
  await person.sees("Restart Cursor");
  const file = (await mews.api("GET", "/clients")).clients.find(({ id }) => id === "cursor").file;
  assert.ok(JSON.parse(fs.readFileSync(file, "utf8")).mcpServers.mews);
  await person.press("Finish");
  await person.sees("1/1 connected");

  if (person.keyboard) await person.press("Menu");
  await person.press("Log out");
  await page.waitForURL("/login");
  await person.open(link);
  await person.sees("This link has been used");
  await person.open("/approvals?tab=history");
  await person.type("Password", "not the password");
  await person.press("Log in");
  await person.sees("The password is wrong.");
  await person.type("Password", PASSWORD);
  await person.press("Log in");
  await person.sees("No approvals yet");
});

flow("the language and the theme are switched, and remembered", {}, async ({ person, page }) => {
  await person.open("/mcp-settings");
  if (person.keyboard) await person.press("Menu");
  await person.press("Dark");
  await person.choose("Language", "hu");
  await person.sees("Nincs beállított MCP-szerver");
  assert.equal(await page.evaluate(() => getComputedStyle(document.documentElement).colorScheme), "dark");
  await person.press("Kézi hozzáadás");
  await person.type("Név", "két szó");
  await person.type("Parancs", "node");
  await person.press("Hozzáadás");
  await person.sees(/betű/, page.getByRole("alert"));
});

async function started(t, config = {}) {
  const mews = await new Mews(config).start();
  t.after(() => mews.stop());
  const person = await (await Person.at(mews)).logIn();
  t.after(() => person.leave());
  return { mews, person, page: person.page };
}

const logIn = (mews, password, headers) =>
  fetch(`${mews.url}/api/v1/login`, { method: "POST", body: JSON.stringify({ password }), headers });

test("guesses are limited, and the command line resets a forgotten password", async (t) => {
  const { mews, person, page } = await started(t);
  const guesses = await Promise.all(Array.from({ length: 14 }, (_, number) => logIn(mews, `guess ${number}`)));
  assert.deepEqual(guesses.map(({ status }) => status).sort(), [...Array(10).fill(403), ...Array(4).fill(429)]);
  assert.equal((await logIn(mews, PASSWORD)).status, 429);
  assert.equal((await logIn(mews, "x".repeat(10_000))).status, 413);

  await person.open("/mcp-settings");
  const options = { env: { ...process.env, MEWS_ADMIN_TOKEN: mews.adminToken }, encoding: "utf8", stdio: "pipe" };
  const link = execFileSync(process.env.MEWS_BIN, ["password", "--data", path.join(mews.folder, "data")], options);
  const other = await Person.at(mews);
  t.after(() => other.leave());
  await other.open(link.trim());
  await other.type("Password", "mot de passe oubli\u00e9");
  await other.press("Continue");
  await other.sees("No MCP servers configured");

  await page.waitForURL(/\/login/);
  assert.equal((await logIn(mews, PASSWORD)).status, 403);
  assert.equal((await logIn(mews, "mot de passe oublie\u0301")).status, 204);
});

test("the cookie is an operator's credential, and no other", async (t) => {
  const { mews, person, page } = await started(t, { public_url: "https://mews.example" });
  const set = (await logIn(mews, PASSWORD)).headers.get("set-cookie");
  for (const attribute of ["HttpOnly", "SameSite=Lax", "Secure"]) assert.ok(set.includes(attribute), set);
  const [cookie] = set.split(";");
  const events = await fetch(`${mews.url}/api/v1/events`, {
    headers: { cookie },
    signal: AbortSignal.timeout(120_000),
  });
  for (const [method, route, origin, status] of [
    ["GET", "/api/v1/agents", undefined, 200],
    ["POST", "/api/v1/login/link", undefined, 401],
    ["POST", "/api/v1/login/link", "https://mews.example", 200],
    ["POST", "/mcp", mews.url, 401],
    ["GET", "/api/v1/mcp/tools/list", mews.url, 401],
    ["POST", "/api/v1/logout", mews.url, 204],
    ["GET", "/api/v1/agents", undefined, 401],
  ]) {
    const answer = await fetch(mews.url + route, { method, headers: { cookie, ...(origin && { origin }) } });
    assert.equal(answer.status, status, `${method} ${route} from ${origin}`);
  }
  // The stream ends with its session.
  assert.match(await events.text(), /password\.link/);
  const asAgent = { headers: { authorization: `Bearer ${mews.token}` }, redirect: "manual" };
  assert.equal((await fetch(`${mews.url}/approvals`, asAgent)).status, 303);

  await person.open(`/login?next=${encodeURIComponent("//127.0.0.1:1/elsewhere")}`);
  await person.type("Password", PASSWORD);
  await person.press("Log in");
  await page.waitForURL(`${mews.url}/mcp-settings`);
});

for (const isAllowed of [false, true]) {
  test(`a page of another origin changes nothing${isAllowed ? ", even an allowed one" : ""}`, async (t) => {
    // Another port is the same site, so the browser does send the cookie.
    const site = http.createServer((_, answer) => answer.setHeader("content-type", "text/html").end("<body>"));
    await once(site.listen(0, "127.0.0.1"), "listening");
    t.after(() => site.close().closeAllConnections());
    const origin = `http://127.0.0.1:${site.address().port}`;
    const { mews, page } = await started(t, { security: { allowed_origins: isAllowed ? [origin] : [] } });
    const body = JSON.stringify({ name: "planted", ...fixture() });
    await page.goto(origin);

    const answered = page.waitForResponse(`${mews.url}/api/v1/mcp/servers`);
    await page.evaluate(
      ([url, body]) => {
        const form = Object.assign(document.createElement("form"), {
          action: url,
          method: "post",
          enctype: "text/plain",
        });
        form.append(
          Object.assign(document.createElement("input"), { name: `${body.slice(0, -1)},"env":{"A":"`, value: '"}}' }),
        );
        document.body.append(form);
        return fetch(`${url}?by=script`, { method: "POST", mode: "no-cors", credentials: "include", body })
          .catch(() => {})
          .then(() => form.submit());
      },
      [`${mews.url}/api/v1/mcp/servers`, body],
    );
    const answer = await answered;
    assert.match((await answer.request().allHeaders()).cookie, /mews_session/);
    assert.equal(answer.status(), isAllowed ? 401 : 403);
    assert.deepEqual((await mews.api("GET", "/mcp/servers")).servers, []);
    const policy = (await fetch(`${mews.url}/login`)).headers.get("content-security-policy");
    assert.match(policy, /default-src 'none'.*frame-ancestors 'none'/);
  });
}

const twoKeys = {
  get HOME() {
    const home = homeWithClient();
    const keyed = (tools) => ({ ...fixture(tools), env: { MODE: `\${env:API_KEY}` } });
    const mcpServers = { one: keyed("process"), two: keyed("process,echo") };
    fs.writeFileSync(path.join(home, ".cursor/mcp.json"), JSON.stringify({ mcpServers }));
    return home;
  },
};

flow("two imported servers each keep their own value for one variable", { env: twoKeys }, async (world) => {
  const { person, page, mews } = world;
  await person.open("/setup/import");
  await person.type(page.locator("#found-1 [type=password]"), "first");
  await person.type(page.locator("#found-2 [type=password]"), "second");
  await person.choose("When should Mews ask you?", "Leave the asking to the client");
  await person.press("Import");
  await person.sees("Imported", page.locator("#found-2"));
  for (const [name, value] of Object.entries({ one: "first", two: "second" })) {
    const { content } = await callTool(mews, `mcp_${name}_process`);
    assert.equal(JSON.parse(content[0].text).env.MODE, value);
  }
});
