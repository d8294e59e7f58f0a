cases:
  - name: both entries are listed
    entries: {}
    expect: { entries: [{ id: clock, section: ready }, { id: wiki, section: with_key }] }

  - name: the clock is the built-in time server
    launch: { entry: clock }
    expect: { component: time }

  - name: the wiki gets its token
    launch: { entry: wiki, inputs: { WIKI_TOKEN: example } }
    expect: { url: "https://wiki.example.com/mcp", headers: { Authorization: Bearer example } }

  - name: the token is required
    launch: { entry: wiki }
    expect: { code: missing_inputs }
