/** @type {typeof import("mews:plugin/plugin@0.1.0")} */
export const plugin = {
  describe: () => ({
    name: "plugin-name",
    version: "0.1.0",
    description: "{{description}}",
    settingsSchema: JSON.stringify({ type: "object", additionalProperties: false }),
    hooks: ["tools"],
    capabilities: [],
  }),

  configure(settings) {
    if (Object.keys(JSON.parse(settings)).length > 0) {
      throw { code: "invalid_settings", params: [], message: "It takes no settings.", translations: [] };
    }
  },
};

/** @type {typeof import("mews:plugin/tools@0.1.0")} */
export const tools = {
  listTools: () => [
    {
      name: "count_words",
      description: "Counts the words of a text.",
      inputSchema: JSON.stringify({ type: "object", properties: { text: { type: "string" } }, required: ["text"] }),
    },
  ],

  callTool(name, args) {
    if (name !== "count_words") throw { tag: "not-found" };
    const { text } = JSON.parse(args);
    if (typeof text !== "string") return { content: [{ tag: "text", val: "`text` must be a string." }], isError: true };
    const structured = JSON.stringify({ words: text.match(/\S+/g)?.length ?? 0 });
    return { content: [{ tag: "text", val: structured }], structured, isError: false };
  },
};
