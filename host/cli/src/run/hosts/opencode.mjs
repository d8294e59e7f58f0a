// The plugin that makes OpenCode part of a Mews turn. `mews run` installs it, and undoes any change to it.
// It imports nothing, so that no package has to be downloaded.

/** @typedef {{ name: string, description?: string, inputSchema: { properties?: object } }} Tool */
/** @typedef {{ tools: Tool[], withheld: string[], folders: string[] }} Turn */
/** @typedef {Record<string, string | Record<string, string>>} Rules */
/** @typedef {{ permission?: Rules, agent?: Record<string, { permission?: Rules }>, mcp?: object }} Config */
/** @typedef {{ type: string, text?: string }} Block */
/** @typedef {{ content?: Block[], structuredContent?: unknown, isError?: boolean }} Reply */

const { MEWS_BRIDGE_URL, MEWS_BRIDGE_SECRET = "", MEWS_OPENCODE_TURN } = process.env;

/** @param {string} name @param {object} args @param {AbortSignal} signal @returns {Promise<string>} */
async function call(name, args, signal) {
  const request = {
    method: "POST",
    headers: { "content-type": "application/json", "x-mews-bridge-secret": MEWS_BRIDGE_SECRET },
    body: JSON.stringify({ name, arguments: args }),
    signal,
    // Bun would hand the secret to `HTTP_PROXY`, even on the way to this machine.
    proxy: false,
  };
  const response = await fetch(`${MEWS_BRIDGE_URL}/tools/call`, request).catch((error) => {
    throw new Error(`Mews cannot be reached: ${error.message}`);
  });
  if (!response.ok) throw new Error(`Mews answered ${response.status}: ${await response.text()}`);
  const { content = [], structuredContent, isError } = /** @type {Reply} */ (await response.json());
  const texts = content.map((block) => block.text ?? JSON.stringify(block));
  const output = texts.join("\n") || JSON.stringify(structuredContent ?? {});
  if (isError) throw new Error(output);
  return output;
}

/** The last rule that matches wins, so each denial moves to the end. @param {Rules} rules @param {string[]} names */
function deny(rules, names) {
  for (const name of names) {
    delete rules[name];
    rules[name] = "deny";
  }
}

/** @param {Config} config @param {Turn} turn @returns {void} */
function restrict(config, { withheld, folders }) {
  config.mcp = {};
  config.permission ??= {};
  const outside = config.permission.external_directory;
  config.permission.external_directory = {
    ...(typeof outside === "string" ? { "*": outside } : outside),
    ...Object.fromEntries(folders.map((folder) => [`${folder}/*`, "allow"])),
  };
  // The rules of an OpenCode agent come after the general ones.
  for (const { permission } of [config, ...Object.values(config.agent ?? {})]) {
    if (permission) deny(permission, withheld);
  }
}

/** @returns {Promise<object>} OpenCode's hooks. */
export default async function mews() {
  if (!MEWS_OPENCODE_TURN) return {};
  /** @type {Turn} */
  const turn = JSON.parse(MEWS_OPENCODE_TURN);
  const tools = turn.tools.map(({ name, description = "", inputSchema }) => {
    /** @type {(args: object, context: { abort: AbortSignal }) => Promise<string>} */
    const execute = (args, { abort }) => call(name, args, abort);
    return [name, { description, args: inputSchema.properties, execute }];
  });
  return {
    tool: Object.fromEntries(tools),
    /** @param {Config} config */
    config: (config) => restrict(config, turn),
    /** Left alone, OpenCode makes every argument required. @param {{ toolID: string }} about @param {object} shown */
    "tool.definition": ({ toolID }, shown) => {
      const tool = turn.tools.find(({ name }) => name === toolID);
      if (tool) Object.assign(shown, { jsonSchema: tool.inputSchema });
    },
  };
}
