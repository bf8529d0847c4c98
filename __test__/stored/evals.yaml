# The suite from which the files beside it were written, on a scripted model. Never rewrite those: add a version's own.
model: openai/scripted
isolation: shared
evals:
  - name: passes
    setup: [{ tool: echo, args: { text: '{"id":41}' }, save: order }]
    prompt: 'call add {"a": {{order.id}}, "b": 1}'
    success_criteria: [Gives the sum]
    output: { equals: "42" }
    trials: 2
  - name: fails
    call: { tool: fail }
