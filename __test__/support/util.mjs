import { setTimeout as sleep } from 'node:timers/promises';

/** Gives a function that draws whole numbers below its argument, the same ones for the same seed. */
export function seeded(seed) {
  let state = Math.imul(seed, 0x9e3779b1);
  return (below) => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return Math.floor((state / 2 ** 32) * below);
  };
}

/** Waits until `condition` gives something true without throwing. */
export async function until(condition) {
  for (const deadline = Date.now() + 60_000; Date.now() < deadline; await sleep(20)) {
    const met = await Promise.resolve()
      .then(condition)
      .catch(() => false);
    if (met) return met;
  }
  throw new Error(`Never came true: ${condition}`);
}
