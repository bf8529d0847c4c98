// `npm run bench`. docs/benchmarks.md gives the method.

import { availableParallelism, cpus } from 'node:os';
import { parseArgs } from 'node:util';

import { buildAddon } from '../npm/scripts/addon.mjs';
import { compareChoices } from './choice.mjs';
import { comparePeers } from './peers.mjs';
import { prepareHome } from './scratch.mjs';
import { goWide } from './wide.mjs';

const USAGE = `npm run bench -- [options]
  --wide          time every other kind of work at two sizes, in place of the comparison with peers
  --choice        compare evals of tool choice alone, with the tools mcpjam, floor, yaml, github and api
  --rows A,B      only these rows by number, or under --wide the names of cases
  --tools A,B     only these of v2, promptfoo, mcpjam, floor, object, yaml and grade
  --repeats N     timed runs of each, of which the median is shown (3)
  --scale X       multiplies every size, such as 0.01 for a quick try (1)
  --no-build      use the addon that is there, even a debug build`;

const { values } = parseArgs({
  options: {
    wide: { type: 'boolean' },
    choice: { type: 'boolean' },
    rows: { type: 'string' },
    tools: { type: 'string' },
    repeats: { type: 'string', default: '3' },
    scale: { type: 'string', default: '1' },
    'no-build': { type: 'boolean' },
    help: { type: 'boolean' },
  },
});
const [repeats, scale] = [Number(values.repeats), Number(values.scale)];
if (values.help || !(repeats >= 1 && scale > 0)) {
  console.log(USAGE);
  process.exit(values.help ? 0 : 2);
}

if (!values['no-build']) buildAddon('release');
prepareHome();
const build = values['no-build'] ? 'the addon as found' : 'release build';
console.log(
  `Node ${process.version}, ${availableParallelism()} cores of ${cpus()[0]?.model}, ${build}, median of ${repeats}.\n`,
);
const compare = values.choice ? compareChoices : comparePeers;
await (values.wide ? goWide : compare)({
  rows: values.rows?.split(','),
  tools: values.tools?.split(','),
  repeats,
  scaled: (size) => Math.ceil(size * scale),
});
