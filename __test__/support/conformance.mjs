// The client that @modelcontextprotocol/conformance drives: one run lists a scenario's tools, and another calls each.
// docs/servers.md has the command.

import { runOn } from './servers.mjs';

const { MCP_CONFORMANCE_CONTEXT: context = '{}', MCP_CONFORMANCE_PROTOCOL_VERSION: protocol } = process.env;
const url = process.argv.at(-1);
const server = { url, protocol };

const listed = await runOn({ server, evals: [{ name: 'list', call: { resource: 'test://resource' } }] });
const tools = listed.report.servers[0]?.tools ?? [];
const SAMPLES = { number: 2, integer: 2, string: 'text', boolean: true, object: tools[0]?.input_schema };
const sample = ({ name, input_schema: { properties = {} } }) => ({
  name,
  arguments: Object.fromEntries(Object.entries(properties).map(([key, { type }]) => [key, SAMPLES[type]])),
});

const calls = JSON.parse(context).toolCalls ?? tools.map(sample);
const evals = calls.map((one) => ({ name: one.name, call: { tool: one.name, args: one.arguments } }));
if (evals.length)
  console.error((await runOn({ server, evals, suite: { isolation: 'shared', concurrency: 4 } })).stderr);
