// What a gateway uses, from /proc: its own process and its helpers, but not the servers that it starts.
import fs from "node:fs";

/** The unit of /proc/PID/stat, whose times include threads that have ended. */
const MICROSECONDS_PER_TICK = 10_000;

/** @param {number} pid @param {string} file */
const read = (pid, file) => fs.readFileSync(`/proc/${pid}/${file}`, "utf8");

/** The fields after the command's name. @param {number} pid */
const stat = (pid) =>
  read(pid, "stat")
    .replace(/^.*\) /s, "")
    .split(" ")
    .map(Number);

/** @param {number} pid */
function helpers(pid) {
  return fs
    .readdirSync("/proc")
    .map(Number)
    .filter((other) => {
      try {
        return other > 0 && stat(other)[1] === pid && !read(other, "cmdline").includes("upstream.mjs");
      } catch {
        return false; // It ended while we looked.
      }
    });
}

/** @param {number} pid @returns {number} */
export function cpuMicroseconds(pid) {
  const [user, system] = stat(pid).slice(11);
  return helpers(pid).reduce((sum, helper) => sum + cpuMicroseconds(helper), (user + system) * MICROSECONDS_PER_TICK);
}

/** Without the pages of files, which processes share and the system can drop. @param {number} pid */
export function residentMegabytes(pid) {
  /** @param {number} of @param {string} field */
  const megabytes = (of, field) => Number(new RegExp(`${field}:\\s*(\\d+)`).exec(read(of, "status"))?.[1]) / 1024;
  return helpers(pid).reduce((sum, helper) => sum + megabytes(helper, "RssAnon"), megabytes(pid, "RssAnon"));
}
