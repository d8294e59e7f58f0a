# A tool is terminal by a literal `true` or by the config file. A refusal or an error never is.
files:
  tools: |
    {"name":"marked","inputSchema":{"type":"object"},"_meta":{"syntheticbrew.ai/return-directly":true}}
    {"name":"quoted","inputSchema":{"type":"object"},"_meta":{"syntheticbrew.ai/return-directly":"true"}}
    {"name":"number","inputSchema":{"type":"object"},"_meta":{"syntheticbrew.ai/return-directly":1}}
config:
  approvals: { hold: 0s }
  agent: { tool_return_directly: [mcp_f_raw] }
  mcp_servers:
    f: { command: node, args: [$FIXTURE, --tools, $ROOT/tools, --only, "raw,marked,quoted,number"], permission: always }
steps:
  - rest: POST /api/v1/turns
    with: { agent: test }
    expect:
      body:
        tools:
          $all:
            - $contains: { name: mcp_f_raw, returnDirectly: true, _meta: &final { syntheticbrew.ai/return-directly: true } }
            - $contains: { name: mcp_f_marked, returnDirectly: true }
            - $contains: { name: mcp_f_quoted, returnDirectly: false }
            - $contains: { name: mcp_f_number, returnDirectly: false }
  - call: mcp_f_marked
    expect: { result: { _meta: *final } }
  - call: mcp_f_quoted
    expect: { result: { content: [{ type: text }], $not: { _meta: *final } } }
  - call: mcp_f_raw
    with: { result: '{"content":[]}' }
    expect: { result: { _meta: *final } }
  - call: mcp_f_raw
    with: { result: '{"content":[],"isError":true,"_meta":{"syntheticbrew.ai/return-directly":true}}' }
    expect: &not-final { result: { isError: true, $not: { _meta: *final } } }
  - call: mcp_f_marked
    with: { command: sudo ls }
    expect: *not-final
