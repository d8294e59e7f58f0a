/** @type {typeof import("mews:plugin/plugin@0.1.0")} */
export const plugin = {
  describe: () => ({
    name: "plugin-name",
    version: "0.1.0",
    description: "{{description}}",
    settingsSchema: JSON.stringify({ type: "object", additionalProperties: false }),
    hooks: ["catalog-entries", "catalog-launch"],
    capabilities: [],
  }),

  configure(settings) {
    if (Object.keys(JSON.parse(settings)).length > 0) {
      throw { code: "invalid_settings", params: [], message: "It takes no settings.", translations: [] };
    }
  },
};

/** @type {Omit<import("mews:plugin/catalog-types@0.1.0").Entry, "id" | "name" | "description">} */
const plain = {
  author: "",
  category: "",
  setupGuide: "",
  licence: "",
  licenceClass: "unknown",
  section: "ready",
  inputs: [],
  packages: [],
  memoryStore: false,
};

const token = { name: "WIKI_TOKEN", description: "Your token", required: true, secret: true };

/** @type {typeof import("mews:plugin/catalog-entries@0.1.0")} */
export const catalogEntries = {
  listEntries: () => [
    { ...plain, id: "clock", name: "Clock", description: "Tells the time." },
    { ...plain, id: "wiki", name: "Wiki", description: "Searches our wiki.", section: "with-key", inputs: [token] },
  ],
};

/** @type {typeof import("mews:plugin/catalog-launch@0.1.0")} */
export const catalogLaunch = {
  planLaunch(entry, inputs) {
    if (entry.id === "clock") return { target: { tag: "wasm", val: "time" } };
    const url = "https://wiki.example.com/mcp";
    const bearer = `Bearer ${new Map(inputs).get(token.name)}`;
    return { target: { tag: "http", val: { url, headers: [["Authorization", bearer]] } } };
  },
};
