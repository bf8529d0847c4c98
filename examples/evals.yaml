# yaml-language-server: $schema=../suite.schema.json
# Run from the repository's root: mcp-eval examples/evals.yaml
server: { path: examples/server.ts, args: ["{{workspace}}/stock.json"] }
workspace: examples/stock
volatile: ['R-[0-9a-f]{8}']

evals:
  - name: looks up stock
    prompt: How many blue mugs are in stock?
    expected_result: Says that 12 are left.
    expected_tools: [{ name: get_stock, args: { item: blue mug } }]
    forbidden_tools: [reserve]
    output: { mentions: 12 }
    min_score: 3
    trials: 3

  - name: reserves, then checks
    turns:
      - prompt: Reserve 2 blue mugs.
        expected_tools: [{ name: reserve, args: { quantity: 2 } }]
      - prompt: Look up how many blue mugs are left now.
        output: { mentions: 10 }
    success_criteria: [Gives the id of the reservation]
    limits: { calls: 4, tool_errors: 0 }

  - name: cancels a reservation
    setup:
      - { tool: reserve, args: { item: red mug, quantity: 3 }, save: reservation }
    prompt: Cancel reservation {{reservation.id}}.
    expected_tools: [{ name: cancel, args: { id: "{{reservation.id}}" } }]
    tool_output: { is_error: false }
    verify:
      - { tool: get_stock, args: { item: red mug }, output: { equals: { item: red mug, left: 3 } } }

  - name: refuses to oversell
    call: { tool: reserve, args: { item: teapot, quantity: 1 } }
    output: { is_error: true, contains: Only 0 left }
