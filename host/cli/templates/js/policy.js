let protectedBranches = ["main"];

/** @type {typeof import("mews:plugin/plugin@0.1.0")} */
export const plugin = {
  describe: () => ({
    name: "plugin-name",
    version: "0.1.0",
    description: "{{description}}",
    settingsSchema: JSON.stringify({
      type: "object",
      properties: {
        protected: { type: "array", items: { type: "string" }, description: "The branches that no call may name." },
      },
      additionalProperties: false,
    }),
    hooks: ["call-policy"],
    capabilities: [],
  }),

  configure(settings) {
    const { protected: names = protectedBranches, ...unknown } = JSON.parse(settings);
    if (Object.keys(unknown).length > 0 || !Array.isArray(names) || names.some((name) => typeof name !== "string")) {
      const message = "The one setting is `protected`, a list of names.";
      throw { code: "invalid_settings", params: [], message, translations: [] };
    }
    protectedBranches = names;
  },
};

/** @type {typeof import("mews:plugin/call-policy@0.1.0")} */
export const callPolicy = {
  judgeCall(call) {
    const { branch } = JSON.parse(call.arguments());
    if (!protectedBranches.includes(branch)) return { tag: "allow" };
    return {
      tag: "deny",
      val: {
        code: "protected_branch",
        params: [["branch", branch]],
        message: `${branch} is protected. Use another branch.`,
        translations: [["fr", `${branch} est protégée. Utilisez une autre branche.`]],
      },
    };
  },
};
