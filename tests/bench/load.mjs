// Closed-loop load: each connection sends its next request once the last is answered, and checks every answer.
import { Connection } from "./connection.mjs";

/** @import { Subject } from "./subjects.mjs" */
/**
 * Sends one request and checks its answer. `prefix` precedes the server's tool names.
 * @typedef {(connection: Connection, prefix: string, serial: number) => Promise<void>} Work
 */

/** @param {boolean} right @param {string} body */
function check(right, body) {
  if (!right) throw new Error(`wrong answer: ${body.slice(0, 400)}`);
}

/** @type {Work} */
export async function smallCall(connection, prefix, serial) {
  const text = `hello-${serial}-there`;
  const { body } = await connection.request("tools/call", { name: `${prefix}echo`, arguments: { text } });
  check(body.includes(`"text":"${text}"`), body);
}

/** @param {number} bytes @returns {Work} */
export const largeCall = (bytes) => async (connection, prefix) => {
  const { body } = await connection.request("tools/call", { name: `${prefix}blob`, arguments: { bytes } });
  check(body.length > bytes, body);
};

/** @param {number} tools @returns {Work} */
export const listTools = (tools) => async (connection, prefix) => {
  const { body } = await connection.request("tools/list", {});
  check(body.lastIndexOf(`"${prefix}filler_${tools - 1}"`) > 0, body);
};

/**
 * Opens sessions, and gives a function that loads them until either limit and returns each call's microseconds.
 * @param {Pick<Subject, "url" | "token" | "prefix">} subject
 * @param {{ work?: Work, connections?: number, revision?: string, handshake?: boolean }} shape
 */
export async function openLoad(subject, { work = smallCall, connections = 16, revision, handshake = true }) {
  const open = Array.from({ length: connections }, () => new Connection(subject, revision));
  if (handshake) await Promise.all(open.map((connection) => connection.initialize()));
  let serial = 0;
  return async ({ seconds = Infinity, calls = Infinity }) => {
    /** @type {number[]} */
    const latencies = [];
    const end = performance.now() + seconds * 1000;
    const loops = open.map(async (connection) => {
      for (let start = performance.now(); start < end && latencies.length < calls; start = performance.now()) {
        await work(connection, subject.prefix, serial++);
        latencies.push((performance.now() - start) * 1000);
      }
    });
    await Promise.all(loops);
    return latencies;
  };
}
