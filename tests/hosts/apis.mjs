// The model APIs that coding CLIs speak, each reduced to reading a request and streaming one step.

/** @import { Json } from "../fixture/rpc.mjs" */
/** @typedef {{ name: string, arguments?: Json, input?: string, namespace?: string }} Call */
/** @typedef {{ tools: string[], results: unknown[] }} Seen What a request offers, and what earlier calls returned. */
/** @typedef {{ read(body: Json): Seen, events(call: Call | undefined, id: string): (Json | string)[] }} Api */

const FINAL_TEXT = "The script has ended.";

/** @param {unknown} value @returns {Json[]} */
const list = (value) => (Array.isArray(value) ? value : []);

/** A tool in a namespace is `NAMESPACE.TOOL`. @param {Json} tool @returns {string[]} */
const responsesNames = (tool) =>
  tool.type === "namespace" ? list(tool.tools).map(({ name }) => `${tool.name}.${name}`) : [tool.name ?? tool.type];

/** @type {Api} */
const responses = {
  read: ({ tools, input }) => ({
    tools: [tools, ...list(input).map((item) => item.tools)].flatMap(list).flatMap(responsesNames),
    results: list(input).flatMap((item) => (item.type?.endsWith("_output") ? [item.output] : [])),
  }),
  events(call, id) {
    const item = !call
      ? { type: "message", role: "assistant", content: [{ type: "output_text", text: FINAL_TEXT }] }
      : call.input
        ? { type: "custom_tool_call", call_id: id, ...call }
        : { type: "function_call", call_id: id, ...call, arguments: JSON.stringify(call.arguments) };
    return [
      { type: "response.created", response: { id } },
      { type: "response.output_item.done", item },
      { type: "response.completed", response: { id } },
    ];
  },
};

/** @type {Api} */
const chatCompletions = {
  read: ({ tools, messages }) => ({
    tools: list(tools).map((tool) => tool.function.name),
    results: list(messages).flatMap(({ role, content }) => (role === "tool" ? [content] : [])),
  }),
  events(call, id) {
    const called = call && { name: call.name, arguments: JSON.stringify(call.arguments) };
    const delta = call
      ? { tool_calls: [{ index: 0, id, type: "function", function: called }] }
      : { content: FINAL_TEXT };
    const choice = { index: 0, delta: { role: "assistant", ...delta }, finish_reason: call ? "tool_calls" : "stop" };
    return [{ id, object: "chat.completion.chunk", created: 0, model: "stand-in", choices: [choice] }, "[DONE]"];
  },
};

/** @type {Api} */
const messages = {
  read: ({ tools, messages }) => ({
    tools: list(tools).map(({ name }) => name),
    results: list(messages)
      .flatMap(({ content }) => list(content))
      .flatMap(({ type, content }) => (type === "tool_result" ? [content] : [])),
  }),
  events(call, id) {
    const usage = { input_tokens: 1, output_tokens: 1 };
    const block = call ? { type: "tool_use", id, name: call.name, input: {} } : { type: "text", text: "" };
    const delta = call
      ? { type: "input_json_delta", partial_json: JSON.stringify(call.arguments) }
      : { type: "text_delta", text: FINAL_TEXT };
    return [
      { type: "message_start", message: { id, type: "message", role: "assistant", model: "m", content: [], usage } },
      { type: "content_block_start", index: 0, content_block: block },
      { type: "content_block_delta", index: 0, delta },
      { type: "content_block_stop", index: 0 },
      { type: "message_delta", delta: { stop_reason: call ? "tool_use" : "end_turn" }, usage },
      { type: "message_stop" },
    ];
  },
};

/** @type {Api} */
const gemini = {
  read: ({ tools, contents }) => ({
    tools: list(tools).flatMap((group) => list(group.functionDeclarations).map(({ name }) => name)),
    results: list(contents)
      .flatMap(({ parts }) => list(parts))
      .flatMap(({ functionResponse }) => (functionResponse ? [functionResponse.response] : [])),
  }),
  events(call) {
    const part = call ? { functionCall: { name: call.name, args: call.arguments } } : { text: FINAL_TEXT };
    return [{ candidates: [{ content: { role: "model", parts: [part] }, finishReason: "STOP" }] }];
  },
};

/** By the end of the request's path. @type {Record<string, Api>} */
export const apis = {
  "/responses": responses,
  "/chat/completions": chatCompletions,
  "/messages": messages,
  ":streamGenerateContent": gemini,
};
