cases:
  - name: main is protected
    call: { server: git, tool: push, arguments: { branch: main } }
    expect: { verdict: deny, code: protected_branch, params: { branch: main } }

  - name: other branches are not
    call: { server: git, tool: push, arguments: { branch: fix-typo } }
    expect: { verdict: allow }

  - name: the operator chooses the branches
    settings: { protected: [release] }
    call: { server: git, tool: push, arguments: { branch: release } }
    expect: { verdict: deny }

  - name: a mistyped setting is refused
    settings: { protect: [release] }
    expect: { settings: refused, code: invalid_settings }
