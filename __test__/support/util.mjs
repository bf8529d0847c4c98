import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';

/** Gives a function that draws whole numbers below its argument, the same ones for the same seed. */
export function seeded(seed) {
  let state = Math.imul(seed, 0x9e3779b1);
  return (below) => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return Math.floor((state / 2 ** 32) * below);
  };
}

/** Gives a function that picks one of its choices with `draw`, which comes from `seeded`. */
export const picker = (draw) => (choices) => choices[draw(choices.length)];

/** Waits up to a minute until `condition` gives something true without throwing, and gives that. */
export async function until(condition, what = String(condition)) {
  let cause;
  for (const deadline = Date.now() + 60_000; Date.now() < deadline; await sleep(20)) {
    try {
      const met = await condition();
      if (met) return met;
    } catch (error) {
      cause = error;
    }
  }
  throw new Error(`Timed out waiting for ${what}.`, { cause });
}

/** Starts `server` on a free port of 127.0.0.1, and gives the port. The server does not keep the process alive. */
export async function listenOnLoopback(server) {
  await once(server.listen(0, '127.0.0.1').unref(), 'listening');
  return server.address().port;
}
