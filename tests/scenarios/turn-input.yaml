# What cannot open a turn.
config:
  agents: { test: {}, other: {} }
steps:
  - { rest: POST /api/v1/turns, with: {}, expect: { status: 400, body: { error: { $contains: agent } } } }
  - { rest: POST /api/v1/turns, with: { agent: absent }, expect: { status: 404, body: { code: agent_not_found } } }
  - { rest: POST /api/v1/turns, with: { agent: test, host: emacs }, expect: { status: 400, body: { error: { $contains: claude-code } } } }
  - { rest: POST /api/v1/turns, with: { agent: test, atended: true }, expect: { status: 400, body: { error: { $contains: attended } } } }
  - { rest: POST /api/v1/turns, with: { agent: test, folders: [src] }, expect: { status: 400, body: { error: { $contains: absolute } } } }
  - { rest: POST /api/v1/turns, with: { agent: test, headers: { "a b": c } }, expect: { status: 400 } }
  - { rest: POST /api/v1/turns, with: { agent: test, resumesRunId: absent }, expect: { status: 404, body: { code: run_not_found } } }
  - { rest: POST /api/v1/turns, with: { agent: test, runId: mine }, expect: { status: 201 } }
  - { rest: POST /api/v1/turns, with: { agent: other, runId: mine }, expect: { status: 409, body: { code: run_conflict } } }
  - { rest: POST /api/v1/turns, with: { agent: other, resumesRunId: mine }, expect: { status: 404 } }
  - { rest: DELETE /api/v1/turns/absent, expect: { status: 404, body: { code: turn_not_found } } }
