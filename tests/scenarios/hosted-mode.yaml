# Without `stdio` among the transports no process is started, however its server arrived.
config:
  security: { transports: [http] }
  mcp_servers:
    local: { command: node, args: [$FIXTURE] }
statuses: { local: error }
steps:
  - rest: POST /api/v1/mcp/servers
    with: { name: other, command: node, args: [$FIXTURE] }
    expect: { status: 400, body: { code: transport_forbidden } }
  - rest: POST /api/v1/mcp/servers/local/test
    expect: { body: { ok: false, code: transport_forbidden } }
