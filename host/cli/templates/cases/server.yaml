cases:
  - name: the tool is listed
    request: { method: tools/list }
    expect: { tools: [{ name: count_words }] }

  - name: words are counted
    call: { tool: count_words, arguments: { text: " one two  three" } }
    expect: { structuredContent: { words: 3 }, isError: false }

  - name: the model is told of a wrong argument
    call: { tool: count_words, arguments: {} }
    expect: { content: [{ text: { $contains: text } }], isError: true }
