// Starts the tests with real MCP hosts, in a network namespace.

import assert from 'node:assert/strict';
import { join } from 'node:path';

import { launch, root } from '../support/cli.mjs';
import { isolated } from '../support/hosts.mjs';
import { needing, onLinux } from '../support/requirements.mjs';
import { describe } from 'node:test';

describe('real hosts', onLinux, () => {
  for (const file of ['real.mjs', 'real-settings.mjs', 'real-endings.mjs']) {
    needing('hosts').test(`each installed host passes ${file}`, async (context) => {
      const [command, args, env] = isolated(['--test-reporter=spec', join(root, '__test__/hosts', file)]);
      const { code, stdout, stderr } = await launch(command, args, { env, timeout: 900_000 });
      assert.equal(code, 0, stdout + stderr);
      context.diagnostic(stdout.match(/^ℹ (pass|skipped) \d+/gm).join(', '));
    });
  }
});
