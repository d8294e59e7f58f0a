# `gate` holds a destructive command for a person, and lets a document that mentions one pass.
config:
  approvals: { hold: 0s }
  mcp_servers:
    shell: { command: node, args: [$FIXTURE, --only, echo], permission: always }
steps:
  - call: mcp_shell_echo
    with: { command: rm -rf build }
    expect: { result: { isError: true, _meta: { mews/outcome: waiting_approval } } }
  - call: mcp_shell_echo
    with: { command: ls build, text: "Never run rm -rf build" }
    expect: { result: { isError: null, content: [{ text: "Never run rm -rf build" }] } }
