# A memory store cannot be added, and the real filesystem server on the home folder cannot read another tool's notes.
files:
  home/.claude/notes.md: private
  home/project/readme.md: public
config:
  mcp_servers:
    files:
      command: node
      args: [$TOOLS/npm/node_modules/@modelcontextprotocol/server-filesystem/dist/index.js, "~"]
      permission: always
steps:
  - rest: POST /api/v1/mcp/servers
    with: { name: notes, command: npx, args: ["-y", "@modelcontextprotocol/server-memory"] }
    expect: { status: 409, body: { code: memory_store_blocked } }
  - rest: GET /api/v1/mcp/servers
    expect: { status: 200, body: { servers: { $not: { $contains: { name: notes } } } } }
  - call: mcp_files_read_text_file
    with: { path: $ROOT/home/.claude/notes.md }
    expect: { result: { isError: true, _meta: { mews/outcome: denied } } }
  - call: mcp_files_read_text_file
    with: { path: $ROOT/home/project/readme.md }
    expect: { result: { content: [{ text: public }] } }
