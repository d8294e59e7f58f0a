# Always, ask and never, set for one tool on top of the config file, whose own `never` cannot be lifted.
config:
  approvals: { hold: 0s }
  mcp_servers:
    f: { command: node, args: [$FIXTURE, --only, "echo,count"] }
  agents:
    test: { attended: true, permissions: { mcp_f_count: never } }
steps:
  - rest: PUT /api/v1/agents/test/tools/mcp_f_echo
    with: { permission: always }
    expect: { status: 200, body: { tool: { permission: always, listed: true } } }
  - call: mcp_f_echo
    expect: { result: { isError: null } }
  - rest: PUT /api/v1/agents/test/tools/mcp_f_echo
    with: { permission: never }
    expect: { status: 200 }
  - request: tools/list
    expect: { result: { tools: { $not: { $contains: { name: mcp_f_echo } } } } }
  - call: mcp_f_echo
    with: { command: sudo ls }
    expect: { result: { _meta: { mews/outcome: denied, mews/code: permission_never } } }
  - rest: GET /api/v1/approvals
    expect: { body: { approvals: [] } }
  - rest: PUT /api/v1/agents/test/tools/mcp_f_echo
    with: { permission: null }
    expect: { body: { tool: { permission: ask } } }
  - call: mcp_f_echo
    expect: { result: { _meta: { mews/outcome: waiting_approval } } }
  - rest: PUT /api/v1/agents/test/tools/mcp_f_count
    with: { permission: always }
    expect: { status: 409, body: { code: permission_fixed } }
  - rest: PUT /api/v1/agents/test
    with: { attended: false }
    expect: { status: 409, body: { code: declared_in_config } }
  - rest: POST /api/v1/agents
    with: { name: stored, tools: [mcp_f_count] }
    expect: { status: 201, body: { agent: { attended: false, readOnly: false } } }
  - rest: POST /api/v1/agents/stored/call
    with: { name: mcp_f_echo }
    expect: { body: { _meta: { mews/code: out_of_scope } } }
  - rest: PUT /api/v1/agents/stored
    with: { permissions: { mcp_f_count: always } }
    expect: { body: { agent: { tools: [mcp_f_count] } } }
  - rest: POST /api/v1/agents/stored/call
    with: { name: mcp_f_count }
    expect: { body: { content: [{ text: "1" }] } }
