# A server's life through the REST API.
config: {}
steps:
  - rest: POST /api/v1/mcp/servers
    with: { name: f, transport: stdio, command: node, args: [$FIXTURE, --only, "echo,process"], env: { LEVEL: debug }, permission: always }
    expect:
      status: 201
      body:
        server: { name: f, status: connected, enabled: true, blocked: null, authType: none, toolCount: 2, env: { LEVEL: "***" } }
  - rest: POST /api/v1/mcp/servers/f/test
    expect: { status: 200, body: { ok: true, tools: [{ name: echo }, { name: process }] } }
  - rest: POST /api/v1/mcp/servers/f/refresh
    expect: { status: 200, body: { ok: true, tools: 2 } }
  - rest: GET /api/v1/mcp/servers/f/tools
    expect: { body: { tools: { $contains: { id: mcp_f_echo, description: "Returns `text`." } } } }
  - rest: GET /api/v1/mcp/servers/f/resources
    expect: { body: { resources: { $contains: { uri: "test://watched-resource" } } } }
  - rest: GET /api/v1/mcp/servers/f/prompts
    expect: { body: { prompts: { $not: [] } } }
  - rest: PUT /api/v1/mcp/servers/f
    with: { args: [mcp-obsidian], command: uvx }
    expect: { status: 409, body: { code: memory_store_blocked } }
  - rest: PUT /api/v1/mcp/servers/f
    with: { name: g, env: { MORE: added } }
    expect: { status: 200, body: { server: { name: g, command: node, status: connected } } }
  - call: mcp_g_process
    expect: { result: { content: [{ text: { $all: [$contains: '"LEVEL":"debug"', $contains: '"MORE":"added"'] } }] } }
  - rest: PUT /api/v1/mcp/servers/g
    with: { enabled: false }
    expect: { status: 200, body: { server: { status: disabled, enabled: false } } }
  - call: mcp_g_echo
    expect: { error: { code: -32602 } }
  - rest: DELETE /api/v1/mcp/servers/g
    expect: { status: 200, body: { deleted: true } }
  - rest: POST /api/v1/mcp/servers
    with: { name: absent, command: no-such-program }
    expect: { status: 201, body: { server: { status: error, error: { $contains: no-such-program } } } }
  - rest: POST /api/v1/mcp/servers/absent/test
    expect: { status: 200, body: { ok: false, error: { $contains: no-such-program }, code: { $not: null } } }
  - rest: GET /api/v1/mcp/servers
    expect: { body: { servers: [{ name: absent, lastTest: { ok: false } }] } }
