# A tool outside an agent's scope, or set to `never`, is neither listed nor run; one that asks does not run unasked.
config:
  approvals: { hold: 0s }
  mcp_servers:
    files: { command: node, args: [$FIXTURE, --only, "echo,count,stats"], permission: always }
    files_admin: { command: node, args: [$FIXTURE, --only, echo], permission: always }
    unset: { command: node, args: [$FIXTURE, --only, echo] }
  agents:
    test: { attended: true }
    narrow: { attended: true, tools: ["mcp_files_*"], permissions: { mcp_files_count: never } }
steps:
  - request: tools/list
    agent: narrow
    expect:
      result:
        tools:
          $all:
            - $contains: { name: mcp_files_echo }
            - $not: { $contains: { name: mcp_files_count } }
            - $not: { $contains: { name: mcp_files_admin_echo } }
  - call: mcp_files_echo
    agent: narrow
    with: { text: hello }
    expect: { result: { content: [{ text: hello }] } }
  - call: mcp_files_count
    agent: narrow
    expect: &denied { result: { isError: true, _meta: { mews/outcome: denied } } }
  - call: mcp_files_admin_echo
    agent: narrow
    expect: *denied
  - call: mcp_files_stats
    expect: { result: { content: [{ text: { $contains: "tool:echo", $not: { $contains: "tool:count" } } }] } }
  - call: mcp_unset_echo
    expect: { result: { isError: true, _meta: { mews/outcome: waiting_approval } } }
