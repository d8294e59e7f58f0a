// Prints the table of rows.mjs, and fails if a target is missed. Every sample comes from freshly started processes,
// Mews and its yardstick take turns, and each figure is the median of its rounds.
import { parseArgs } from "node:util";
import { median } from "./measures.mjs";
import { rows } from "./rows.mjs";
import { mews, nginx } from "./subjects.mjs";

/** @import { Row } from "./rows.mjs" */

const { values: options } = parseArgs({
  options: {
    rows: { type: "string" },
    /** Seconds of load in each sample. */
    duration: { type: "string", default: "3" },
    rounds: { type: "string", default: "3" },
  },
});
const names = options.rows?.split(",") ?? Object.keys(rows).filter((name) => !rows[name].slow);
const [seconds, rounds] = [Number(options.duration), Number(options.rounds)];
if (names.some((name) => !rows[name]) || !(seconds > 0 && rounds >= 1)) {
  console.error(`Usage: make bench [ROWS=${Object.keys(rows)}] [DURATION=SECONDS] [ROUNDS=N]`);
  process.exit(2);
}

/** @param {typeof mews} start @param {Row} row */
async function sample(start, { setup = {}, measure }) {
  const subject = await start(setup);
  try {
    return await measure.sample(subject, seconds);
  } finally {
    await subject.stop();
  }
}

/** @param {Row} row */
async function measureRow(row) {
  const [ours, theirs] = /** @type {number[][]} */ ([[], []]);
  while (ours.length < rounds) {
    ours.push(await sample(mews, row));
    if (row.beside) theirs.push(await (row.beside === "nginx" ? sample(nginx, row) : sample(mews, rows[row.beside])));
  }
  const [value, yardstick] = [median(ours), median(theirs)];
  const { unit } = row.measure;
  const met = row.ratio ? value <= row.ratio * yardstick : value <= (row.limit ?? Infinity);
  const target = row.ratio ? `≤ ${row.ratio}×` : row.limit && `≤ ${row.limit} ${unit}`;
  const cells = [
    `${value.toFixed(1)} ${unit}`,
    `${Math.min(...ours).toFixed(1)}–${Math.max(...ours).toFixed(1)}`,
    row.beside ? `${row.beside} ${yardstick.toFixed(1)} ${unit}` : "",
    row.ratio ? `${(value / yardstick).toFixed(2)}×` : "",
    target ? `${target} ${met ? "met" : "MISSED"}` : "",
  ];
  return { met, cells };
}

const WIDTHS = [9, 34, 10, 13, 16, 6];
/** @param {string[]} cells */
const print = (cells) =>
  console.log(
    cells
      .map((cell, column) => cell.padEnd(WIDTHS[column]))
      .join(" ")
      .trimEnd(),
  );

print(["Row", "Work", "Mews", "Range", "Beside", "Ratio", "Target"]);
let good = true;
for (const name of names) {
  const { met, cells } = await measureRow(rows[name]).catch((error) => ({ met: false, cells: [String(error)] }));
  print([name, rows[name].about, ...cells]);
  good &&= met;
}
process.exit(good ? 0 : 1);
