import { MODERN } from "./connection.mjs";
import { entranceRows, inTurn } from "./entrances.mjs";
import { growthRows, TENFOLD } from "./growth.mjs";
import { largeCall, listTools } from "./load.mjs";
import {
  cpuPerCall,
  idleMemory,
  latency,
  latencyAdded,
  memoryForSessions,
  memoryGrowth,
  startTime,
} from "./measures.mjs";
import { memoryRows } from "./memory.mjs";
import { pageRows } from "./pages.mjs";
import {
  cpuPerPolicy,
  cpuPerTimeCall,
  firstAnswer,
  OUR_TIME,
  PYTHON_TIME,
  replayTime,
  tailLatency,
} from "./plugins.mjs";
import { replicaRows } from "./replicas.mjs";

/**
 * @typedef {object} Row
 * @property {string} about
 * @property {import("./measures.mjs").Measure} measure
 * @property {import("./subjects.mjs").Setup} [setup]
 * @property {string} [beside] `nginx` doing the same, or the name of another row, measured in the same rounds.
 * @property {boolean} [reusesYardstick] Takes the figure that the row `beside` already has, as rows with no target do.
 * @property {boolean} [peer] mcp-proxy does the same too.
 * @property {number} [ratio] The most that Mews may be, as a multiple of `beside`.
 * @property {number} [limit] The most that Mews may be, in the measure's unit.
 * @property {boolean} [slow] Runs only when named.
 */

const faulty = {
  hung: { command: "sleep", args: ["3600"] },
  crashing: { command: "false" },
  flooding: { command: process.execPath, args: [`${import.meta.dirname}/../fixture/main.mjs`, "--flood"] },
  missing: { command: "no-such-server" },
};

/** @param {string} text @param {number} bytes @param {Partial<Row>} target @returns {Row} */
const masked = (text, bytes, target) => ({
  about: `CPU, ${bytes / 1000} KB of ${text}, masking on`,
  measure: cpuPerCall({ work: largeCall(bytes), connections: bytes > 100_000 ? 1 : 16 }),
  setup: { flags: ["--text", text], server: { mask: true } },
  ...target,
});

/** @type {Record<string, Row>} */
export const rows = {
  small: { about: "CPU, small call, 16 connections", measure: cpuPerCall(), beside: "nginx", ratio: 1.7, peer: true },
  large: {
    about: "CPU, 100 KB result",
    measure: cpuPerCall({ work: largeCall(100_000) }),
    beside: "nginx",
    ratio: 2.5,
    peer: true,
  },
  "mask-code": masked("code", 100_000, { beside: "nginx", ratio: 5 }),
  "mask-prose": masked("prose", 100_000, { beside: "nginx", ratio: 5 }),
  "mask-json": masked("json", 100_000, { beside: "nginx", ratio: 5 }),
  "mask-10mb": masked("code", 10_000_000, { beside: "mask-1mb", ratio: TENFOLD }),
  "mask-1mb": masked("code", 1_000_000, { slow: true }),
  "digits-10mb": masked("digits", 10_000_000, { beside: "digits-1mb", ratio: TENFOLD }),
  "digits-1mb": masked("digits", 1_000_000, { slow: true }),
  list: {
    about: "CPU, tools/list of 1,000 tools",
    measure: cpuPerCall({ work: listTools(1000) }),
    setup: { flags: ["--tools", "1000"] },
    beside: "nginx",
    ratio: 1,
    peer: true,
  },
  latency: { about: "Latency added, 1 connection", measure: latencyAdded, beside: "nginx", ratio: 1.2, peer: true },
  faults: {
    about: "Latency beside four faulty servers",
    measure: latency,
    setup: { config: { mcp_servers: faulty } },
    beside: "alone",
    ratio: 1.3,
  },
  alone: { about: "Latency, 1 connection", measure: latency, slow: true },
  sse: { about: "CPU, SSE replies", measure: cpuPerCall(), setup: { flags: ["--sse"] }, beside: "small", ratio: 1.3 },
  stdio: {
    about: "CPU, stdio server",
    measure: cpuPerCall(),
    setup: { flags: ["--stdio"] },
    beside: "small",
    ratio: 1.3,
  },
  modern: { about: `CPU, ${MODERN} client`, measure: cpuPerCall({ revision: MODERN }), beside: "small", ratio: 1.3 },
  threads: {
    about: "CPU, MEWS_THREADS=2",
    measure: cpuPerCall(),
    setup: { env: async () => ({ MEWS_THREADS: "2" }) },
    beside: "small",
  },
  run: {
    about: "CPU, call in a supervised run",
    measure: cpuPerCall(),
    setup: inTurn("/mcp", { runId: "bench" }),
    beside: "small",
  },
  policy: { about: "CPU added by one more Rust policy", measure: cpuPerPolicy, limit: 2 },
  calm: { about: "p99, no plugin spinning", measure: tailLatency({ spinning: false }), slow: true },
  spin: { about: "p99 beside a spinning plugin", measure: tailLatency({ spinning: true }), beside: "calm", ratio: 2 },
  replay: { about: "Replay of 100,000 calls", measure: replayTime(100_000), limit: 2000 },
  pyfirst: { about: "mcp-server-time, first answer", measure: firstAnswer(PYTHON_TIME), slow: true },
  first: { about: "time server, first answer", measure: firstAnswer(OUR_TIME), beside: "pyfirst", ratio: 0.05 },
  pytime: { about: "CPU, mcp-server-time", measure: cpuPerTimeCall(PYTHON_TIME), slow: true },
  time: { about: "CPU, time server", measure: cpuPerTimeCall(OUR_TIME), beside: "pytime", ratio: 0.05 },
  ...memoryRows,
  ...pageRows,
  start: { about: "Second start, until serving", measure: startTime, limit: 100 },
  memory: { about: "Idle memory after a second start", measure: idleMemory, beside: "nginx", peer: true },
  sessions: { about: "10,000 idle sessions", measure: memoryForSessions(10_000, { listening: false }), limit: 100 },
  streams: {
    about: "10,000 sessions with a GET stream",
    measure: memoryForSessions(10_000, { listening: true }),
    slow: true,
  },
  soak: { about: "Growth over a million calls", measure: memoryGrowth(1_000_000), limit: 5, slow: true },
  ...entranceRows,
  ...growthRows,
  ...replicaRows,
};
