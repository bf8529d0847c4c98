// How each tool is given a row's work.
// `command(evals, concurrency)` writes its files; no concurrency means its defaults.

import { copyFileSync } from 'node:fs';
import { join } from 'node:path';

import { cli, home, install, program, tsx, write } from './scratch.mjs';
import { gradeSuite, prompts, yamlSuite } from './suites.mjs';

const server = join(home, 'server.ts');

export const wide = (concurrency) =>
  concurrency ? ['--concurrency', String(concurrency), '--isolation', 'shared'] : [];

export const installMcpjam = () => ({
  cwd: install('mcpjam', { '@mcpjam/sdk': '1.14.0', '@modelcontextprotocol/client': '2.0.0-alpha.2' }),
  env: { MCPJAM_TELEMETRY_DISABLED: '1' },
});

export const CONTESTANTS = {
  v2: {
    title: 'mcp-evals 2.0.1',
    command(evals) {
      const cwd = install('v2', { 'mcp-evals': '2.0.1' });
      return { cwd, args: ['node_modules/mcp-evals/dist/cli.js', write(cwd, 'evals.ts', gradeSuite(evals)), server] };
    },
  },

  promptfoo: {
    title: 'promptfoo 0.126',
    leastNode: 22,
    command(evals, concurrency) {
      const cwd = install('promptfoo', { promptfoo: '0.126.0' });
      const state = join(cwd, 'state');
      // Only its Anthropic provider loops over tool calls.
      const id = 'anthropic:messages:scripted';
      const config = write(cwd, 'config.json', {
        prompts: ['{{question}}'],
        providers: [
          { id, config: { mcp: { enabled: true, server: { command: process.execPath, args: [tsx, server] } } } },
        ],
        defaultTest: {
          options: { provider: `${id}-judge` },
          assert: [{ type: 'llm-rubric', value: 'Gives the number in stock.' }],
        },
        tests: prompts(evals).map((question) => ({ vars: { question } })),
      });
      const options = [
        '--no-cache',
        '--no-table',
        '--no-write',
        ...(concurrency ? ['--max-concurrency', String(concurrency)] : []),
      ];
      const off = ['TELEMETRY', 'UPDATE', 'SHARING', 'REMOTE_GENERATION'].map((name) => [
        `PROMPTFOO_DISABLE_${name}`,
        '1',
      ]);
      return {
        cwd,
        args: ['node_modules/promptfoo/dist/src/entrypoint.js', 'eval', '--config', config, ...options],
        env: { PROMPTFOO_CONFIG_DIR: state, ...Object.fromEntries(off) },
      };
    },
  },

  mcpjam: {
    title: '@mcpjam/sdk 1.14',
    command(evals, concurrency = '') {
      const { cwd, env } = installMcpjam();
      copyFileSync(program('mcpjam.mjs'), join(cwd, 'mcpjam.mjs'));
      return { cwd, args: ['mcpjam.mjs', tsx, server, evals, concurrency], env };
    },
  },

  floor: {
    title: 'Floor',
    command: (evals, concurrency = 1) => ({ cwd: home, args: [program('floor.mjs'), 'server.js', evals, concurrency] }),
  },

  object: {
    title: 'Floor, AI SDK object',
    command: (evals, concurrency = 1) => ({
      cwd: home,
      args: [program('object-floor.mjs'), 'server.js', evals, concurrency],
    }),
  },

  yaml: {
    title: 'Ours, YAML',
    command: (evals, concurrency) => ({
      cwd: home,
      args: [cli, write(home, 'evals.yaml', yamlSuite(evals)), server, ...wide(concurrency)],
    }),
  },

  grade: {
    title: 'Ours, `grade`',
    command: (evals, concurrency) => ({
      cwd: home,
      args: [cli, write(home, 'evals.ts', gradeSuite(evals)), server, ...wide(concurrency)],
    }),
  },
};
