/** @type {typeof import("mews:plugin/plugin@0.1.0")} */
export const plugin = {
  describe: () => ({
    name: "plugin-name",
    version: "0.1.0",
    description: "{{description}}",
    settingsSchema: JSON.stringify({ type: "object", additionalProperties: false }),
    hooks: ["masking"],
    capabilities: [],
  }),

  configure(settings) {
    if (Object.keys(JSON.parse(settings)).length > 0) {
      throw { code: "invalid_settings", params: [], message: "It takes no settings.", translations: [] };
    }
  },
};

/** @type {typeof import("mews:plugin/masking@0.1.0")} */
export const masking = {
  findSpans: (texts) =>
    texts.flatMap((text, index) => {
      let [seen, end] = [0, 0];
      return Array.from(text.matchAll(/EMP-[0-9]+/g), (match) => {
        const start = end + utf8Length(text.slice(seen, match.index));
        [seen, end] = [match.index + match[0].length, start + utf8Length(match[0])];
        return { text: index, start, end, kind: "employee_id", action: "mask" };
      });
    }),
};

/**
 * Spans count UTF-8 bytes, where JavaScript counts UTF-16 units.
 * @param {string} text
 */
function utf8Length(text) {
  return new TextEncoder().encode(text).length;
}
