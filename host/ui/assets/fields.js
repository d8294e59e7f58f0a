// A form's fields as the JSON that the API takes.

/** @typedef {HTMLInputElement | HTMLSelectElement | HTMLTextAreaElement} Field */
/** @typedef {Record<string, any>} Json */

/** What is wrong with a field. The message names a text in the page's `#words`. */
export class FieldError extends Error {
  /** @param {string} word @param {Field} field */
  constructor(word, field) {
    super(word);
    this.field = field;
  }
}

/** @param {string} text @param {RegExp} separator */
const split = (text, separator) =>
  text
    .split(separator)
    .map((item) => item.trim())
    .filter(Boolean);

/** Splits as a shell does, and expands nothing. @param {string} text */
export function shellWords(text) {
  const part = /'([^']*)'|"((?:[^"\\]|\\.)*)"|\\(.)|([^\s'"\\]+)/gs;
  const word = new RegExp(`(?:${part.source})+`, "gs");
  const joined = text.replace(/\s\\\r?\n/g, " ");
  if (joined.replace(word, "").trim()) throw new Error("A quote is left open.");
  return (joined.match(word) ?? []).map((found) =>
    found.replace(
      part,
      (_, single, double, escaped, bare) => single ?? double?.replace(/\\(["\\$`])/g, "$1") ?? escaped ?? bare,
    ),
  );
}

/** `NAME=value` or `Name: value` lines, as in an `.env` file. In quotes, a value may span lines. @param {string} text */
export function pairs(text) {
  const pair = /^[^\S\n]*(?:export +)?([^\s=:#][^\s=:]*)[^\S\n]*[=:][^\S\n]*("[^"]*"|'[^']*'|.*?)[^\S\n]*$/gm;
  const others = split(text.replace(pair, ""), /\n/);
  if (others.some((line) => !line.startsWith("#"))) throw new Error("A line has no name.");
  return Object.fromEntries(
    Array.from(text.matchAll(pair), ([, name, value]) => [name, value.replace(/^(["'])(.*)\1$/s, "$2")]),
  );
}

/** Keeps the digits of a number that JavaScript would round, where the browser can. @param {string} text */
export function exactJson(text) {
  const { rawJSON } = /** @type {Json} */ (JSON);
  /** @type {(key: string, value: unknown, context?: { source: string }) => unknown} */
  const exact = (_, value, context) =>
    typeof value === "number" && context && context.source !== String(value) ? rawJSON(context.source) : value;
  return JSON.parse(text, exact);
}

/** @type {Record<string, (text: string) => unknown>} */
const READERS = {
  number: Number,
  json: exactJson,
  lines: (text) => split(text, /\n/),
  list: (text) => split(text, /[,\n]/),
  words: shellWords,
};

/** @param {File} file @returns {Promise<string>} */
export const base64 = (file) =>
  new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(String(reader.result).replace(/^[^,]*,?/, ""));
    reader.onerror = () => reject(reader.error);
    reader.readAsDataURL(file);
  });

/** Undefined for a field that is not to be sent. @param {Field} field */
async function valueIn(field) {
  const { type = "", empty } = field.dataset;
  if (field instanceof HTMLInputElement) {
    const file = field.files?.[0];
    if (file) return type === "text" ? file.text() : base64(file);
    if (field.type === "checkbox" && !field.name.endsWith("[]")) return field.checked;
    if (["checkbox", "radio"].includes(field.type) && !field.checked) return undefined;
  }
  if (field.dataset.unchanged === "omit" && "defaultValue" in field && field.value === field.defaultValue) {
    return undefined;
  }
  if (field.value.trim() === "" && empty !== "keep") return empty === "null" ? null : undefined;
  try {
    // The API keeps a name that is left out, and removes one that is null.
    if (type === "pairs" && "defaultValue" in field) {
      const removed = Object.keys(pairs(field.defaultValue)).map((name) => [name, null]);
      return { ...Object.fromEntries(removed), ...pairs(field.value) };
    }
    return type in READERS ? READERS[type](field.value) : field.value;
  } catch {
    throw new FieldError(type, field);
  }
}

/** Adds the form's fields to `body`. @param {HTMLFormElement} form @param {Json} body */
export async function readFields(form, body) {
  const selector = ":is(input, select, textarea)[name]:enabled";
  for (const field of /** @type {NodeListOf<Field>} */ (form.querySelectorAll(selector))) {
    const value = await valueIn(field);
    const isList = field.name.endsWith("[]");
    if (value === undefined && !isList) continue;
    // A server may have chosen the name, so it must not reach a prototype.
    const keys = field.name.replace(/\[]$/, "").split(".").map(decodeURIComponent);
    const last = String(keys.pop());
    const holder = keys.reduce((outer, key) => own(outer, key, {}), body);
    if (!isList) define(holder, last, value);
    else own(holder, last, []).push(...(value === undefined ? [] : [value]));
  }
}

/** @param {Json} holder @param {string} key @param {unknown} value */
const define = (holder, key, value) =>
  Object.defineProperty(holder, key, { value, enumerable: true, writable: true, configurable: true });

/** @param {Json} holder @param {string} key @param {unknown} initial */
const own = (holder, key, initial) => (Object.hasOwn(holder, key) ? holder : define(holder, key, initial))[key];
