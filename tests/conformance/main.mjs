// Runs the official conformance suite against Mews, and holds the outcome to exceptions.yaml.
// Usage: main.mjs [NAME...]. A name selects the runs that start with it. `fixture` and `driver` run only when named:
// they leave Mews out, to tell its faults from those of the test's own parts.
import fs from "node:fs";
import path from "node:path";
import { parse } from "yaml";
import { Mews } from "../lib/mews.mjs";
import { Child, scratch, startServer } from "../lib/process.mjs";
import { startRelay } from "./relay.mjs";

/** @typedef {{ id: string, status: string, errorMessage?: string, description?: string }} Check */
/** The checks of each required scenario. @typedef {Map<string, Check[]>} Outcome */

const REVISIONS = ["2025-11-25", "2026-07-28"];
const here = (/** @type {string} */ name) => path.join(import.meta.dirname, name);
const SUITE = here("../node_modules/@modelcontextprotocol/conformance");
const readYaml = (/** @type {string} */ file) => parse(fs.readFileSync(file, "utf8"));

/** @param {string} revision @param {"server" | "client"} side @returns {string[]} */
const required = (revision, side) => readYaml(`${SUITE}/requirements/${revision}.yaml`)[side];

/** Scenarios of extensions that Mews carries, which no revision requires. */
const SKILLS = ["directory", "enumeration", "manifest"].map((name) => `sep-2640-skills-${name}`);
const MACHINES = ["auth/client-credentials-basic"];

/** @param {string[]} args @param {string[]} scenarios @param {NodeJS.ProcessEnv} [env] */
async function runSuite(args, scenarios, env) {
  const results = scratch();
  const suite = new Child(process.execPath, [`${SUITE}/dist/index.js`, ...args, "--output-dir", results], env);
  const [code] = await suite.exited;
  /** @type {Outcome} */
  const outcome = new Map(scenarios.map((name) => [name, []]));
  for (const folder of fs.readdirSync(results, { recursive: true, encoding: "utf8" })) {
    const name = folder.replace(/-\d{4}-\d\d-\d\dT.*/, "").replace(args[0] === "server" ? /^server-/ : /^/, "");
    const file = path.join(results, folder, "checks.json");
    if (fs.existsSync(file)) outcome.get(name)?.push(...JSON.parse(fs.readFileSync(file, "utf8")));
  }
  return { outcome, code, output: suite.output };
}

/** @param {string} revision The suite's. @param {string} behind The fixture's. @param {boolean} direct
 * @param {boolean} [skills] Those scenarios, in place of the required ones. */
async function serverRun(revision, behind, direct, skills = false) {
  const flags = ["--transport", "http", "--revision", behind, ...(skills ? ["--skills"] : [])];
  const fixture = await startServer(here("../fixture/main.mjs"), flags);
  const mcp_servers = { fixture: { url: fixture.url, prefix: false, permission: "always", pin: false } };
  const mews = direct ? undefined : await new Mews({ mcp_servers }).start();
  const relay = await startRelay(mews?.url ?? fixture.url, mews?.token ?? "unused");
  const args = ["server", "--url", `${relay.url}/mcp`];
  /** @type {[string[], string[]][]} */
  const suites = skills
    ? SKILLS.map((name) => [["--scenario", name], [name]])
    : [[["--requirements", revision], required(revision, "server")]];
  /** @type {Outcome} */
  const outcome = new Map();
  for (const [selection, scenarios] of suites) {
    for (const entry of (await runSuite([...args, ...selection], scenarios)).outcome) outcome.set(...entry);
  }
  relay.stop();
  await mews?.stop();
  await fixture.child.stop();
  return outcome;
}

/** @param {string} revision @param {boolean} direct */
async function clientRun(revision, direct, scenarios = required(revision, "client")) {
  const command = `node ${path.relative(".", here("driver.mjs"))}${direct ? " --direct" : ""}`;
  /** @type {Outcome} */
  const all = new Map();
  // Signing in is Mews's part, of which the driver alone knows nothing.
  for (const scenario of scenarios.filter((name) => !(direct && name.startsWith("auth/")))) {
    const version = MACHINES.includes(scenario) ? [] : ["--spec-version", revision];
    const args = ["client", "--command", command, "--scenario", scenario, ...version];
    const { outcome, code, output } = await runSuite([...args, "--timeout", "120000"], [scenario]);
    const checks = outcome.get(scenario) ?? [];
    if (code !== 0) checks.push({ id: "exit", status: "FAILURE", errorMessage: output.slice(-3000) });
    all.set(scenario, checks);
  }
  return all;
}

/** Prints a run's verdict, and says whether it is good. @param {string} run @param {Outcome} outcome */
function judge(run, outcome) {
  const listed = Object.keys(readYaml(here("exceptions.yaml"))[run] ?? {});
  const unused = new Set(listed);
  const faults = [];
  let passed = 0;
  for (const [scenario, checks] of outcome) {
    const failures = checks.filter(({ status }) => status === "FAILURE" || status === "WARNING");
    if (failures.length === 0 && checks.some(({ status }) => status === "SUCCESS")) passed++;
    else if (failures.length === 0) faults.push(`${scenario}: nothing was checked`);
    for (const { id, errorMessage, description } of failures) {
      const entry = listed.find((name) => name === scenario || name === `${scenario}:${id}`);
      if (entry) unused.delete(entry);
      else faults.push(`${scenario}:${id}: ${errorMessage ?? description}`);
    }
  }
  faults.push(...[...unused].map((entry) => `${entry}: passes, so remove it from exceptions.yaml`));
  const exceptions = listed.length > 0 ? ` (${listed.length} listed exceptions)` : "";
  console.log(`${faults.length > 0 ? "FAILED" : "ok    "} ${run}: ${passed} of ${outcome.size}${exceptions}`);
  for (const fault of faults) console.log(`         ${fault}`);
  return faults.length === 0;
}

/** @type {Map<string, () => Promise<Outcome>>} */
const runs = new Map();
for (const revision of REVISIONS) {
  for (const behind of REVISIONS)
    runs.set(`server-${revision}-over-${behind}`, () => serverRun(revision, behind, false));
  runs.set(`server-skills-over-${revision}`, () => serverRun(REVISIONS[1], revision, false, true));
  runs.set(`client-${revision}`, () => clientRun(revision, false));
  runs.set(`fixture-${revision}`, () => serverRun(revision, revision, true));
  runs.set(`driver-${revision}`, () => clientRun(revision, true));
}
runs.set("client-credentials", () => clientRun(REVISIONS[0], false, MACHINES));

const wanted =
  process.argv.length > 2 ? process.argv.slice(2).flatMap((names) => names.split(",")) : ["server", "client"];
const selected = [...runs].filter(([name]) => wanted.some((start) => name.startsWith(start)));
if (selected.length === 0) throw new Error(`No such run. There are: ${[...runs.keys()].join(", ")}`);
let good = true;
for (const [name, run] of selected) good = judge(name, await run()) && good;
process.exit(good ? 0 : 1);
