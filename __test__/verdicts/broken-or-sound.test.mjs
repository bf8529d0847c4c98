// A seeded property: whatever breaks a sound server or its agent, and however the suite is run, the run does not exit
// 0; and when nothing is broken, it does. The model is scripted.

import assert from 'node:assert/strict';
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { describe, test } from 'node:test';

import { cli, project, store } from '../support/cli.mjs';
import { defaultAgent, startProvider, verdict } from '../support/provider.mjs';
import { picker, seeded } from '../support/util.mjs';

const SERVER_FAULTS = ['removed', 'renamed', 'erring', 'lying', 'crashing late'];
const AGENT_FAULTS = {
  'forbidden and called': (request) => (request.step === 1 ? { calls: [{ name: 'wipe' }] } : defaultAgent(request)),
  'cut off by a token limit': (request) => (request.step === 1 ? { text: '12 of mug', stop: 'length' } : undefined),
  'cut off by max_steps': () => ({ calls: [{ name: 'get_stock', args: { item: 'mug' } }] }),
};
const MODES = [
  [],
  ['--baseline', 'main.json'],
  ['--replay'],
  ['--replay', '--baseline', 'main.json'],
  ['--cache', '--baseline', 'main.json'],
];

const PROMPT = JSON.stringify('call get_stock {"item":"mug"}');
/** Ways to write one eval. Each notices a wrong figure, by a check or through the judge. */
const SHAPES = [
  `prompt: ${PROMPT}, expected_tools: ['get_stock'], output: { contains: '12' }`,
  `prompt: ${PROMPT}, tool_output: { contains: '12' }, judge: false`,
  `prompt: ${PROMPT}, min_score: 4`,
  `turns: ['Hello', { prompt: ${PROMPT}, output: { matches: '^12' } }]`,
  `min_score: 4, run: async (model) => JSON.parse(await grade(model, ${PROMPT}))`,
  `run: async (model) => (await runEvals(model, ${PROMPT})).includes('12')`,
  `run: () => evaluate({ name: 'inner', prompt: ${PROMPT}, output: { contains: '12' } })`,
];
const judge = (request) =>
  verdict(request, /result of call 1">\n7 of|error of call/.test(request.prompt) ? { accuracy: 1 } : {});

function suiteFor(random) {
  const pick = picker(random);
  const settings = {
    server: store,
    forbidden_tools: ['wipe'],
    max_steps: 3,
    isolation: pick(['shared', 'shared', 'fresh']),
    concurrency: pick([1, 4]),
    ...pick([{}, { trials: 2 }, { trials: 3, pass_rate: 0.6 }]),
  };
  const otherEvals = Array.from(
    { length: settings.isolation === 'shared' ? random(8) : 0 },
    (_, at) => `{ name: 'idle ${at}', prompt: 'Hello' }`,
  );
  const evals = otherEvals.toSpliced(random(otherEvals.length + 1), 0, `{ name: 'stock', ${pick(SHAPES)} }`);
  return `import { evaluate, grade, runEvals } from 'mcp-evals';
    export default { ...${JSON.stringify(settings)}, evals: [${evals.join(', ')}] };`;
}

describe('no broken case exits 0, and no sound case fails', { concurrency: 2 }, () => {
  const faults = [...SERVER_FAULTS, ...Object.keys(AGENT_FAULTS)];
  for (let seed = 1; seed <= 3 * faults.length; seed++) {
    const fault = faults[seed % faults.length];
    test(`seed ${seed}: ${fault}`, async () => {
      const random = seeded(seed);
      const source = suiteFor(random);
      const cwd = project({ 'evals.mjs': source });
      let isBroken = false;
      const agentFault = AGENT_FAULTS[fault];
      const agent = (request) => (isBroken && request.prompt !== 'Hello' ? agentFault?.(request) : undefined);
      const provider = await startProvider({ agent, judge });
      const exitOf = async (args, env) => {
        const { code, stderr } = await cli(['evals.mjs', ...args], { cwd, env: { ...provider.env, ...env } });
        return { code, stderr, context: `${source}\n${args.join(' ')}\n${stderr}` };
      };

      for (const args of [['--cache', '--report', 'main.json'], MODES[random(MODES.length)]]) {
        const sound = await exitOf(args);
        assert.equal(sound.code, 0, sound.context);
      }

      isBroken = true;
      // A recording holds the agent's replies, so a broken agent shows in one only once it is recorded again.
      if (agentFault) {
        rmSync(join(cwd, '__recordings__'), { recursive: true });
        await exitOf(['--cache']);
      }
      const first = random(MODES.length);
      for (const args of [MODES[first], MODES[(first + 1 + random(MODES.length - 1)) % MODES.length]]) {
        const broken = await exitOf(args, { FAULT: fault });
        assert.ok(broken.code === 1 || broken.code === 3, broken.context);
        assert.doesNotMatch(broken.stderr, /^✓ \d+ /m, broken.context);
      }
      await provider.close();
    });
  }
});
