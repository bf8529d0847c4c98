// mcp-evals beside its peers and the floor.

import { CONTESTANTS } from './contestants.mjs';
import { figures, measure, median, printTable, workOf } from './measure.mjs';

const SHARING = ['promptfoo', 'mcpjam', 'floor', 'object'];
const OURS = ['yaml', 'grade'];
/** Ours is compared with @mcpjam/sdk, the fastest peer. */
const ROWS = [
  { evals: 1, delay: 0, others: ['v2', ...SHARING] },
  { evals: 1000, concurrency: 64, delay: 0, others: SHARING },
  { evals: 1000, concurrency: 64, delay: 250, others: SHARING },
  { evals: 20, delay: 250, others: ['v2', 'mcpjam'] },
  { evals: 20, concurrency: 64, delay: 250, others: ['mcpjam', 'floor'] },
  { evals: 20, delay: 1000, others: ['mcpjam'] },
];

export async function comparePeers({ rows, tools, repeats, scaled }) {
  const runsHere = (name) => parseInt(process.versions.node) >= (CONTESTANTS[name].leastNode ?? 0);
  const names = Object.keys(CONTESTANTS).filter((name) => tools?.includes(name) ?? true);
  for (const name of names.filter((name) => !runsHere(name))) {
    console.error(`${CONTESTANTS[name].title} is left out: it needs Node ${CONTESTANTS[name].leastNode} or later.`);
  }
  const once = (name, evals, { concurrency, delay }) =>
    measure({ ...CONTESTANTS[name].command(evals, concurrency), expected: workOf(evals) }, { delay });

  const [table, ratios] = [[], []];
  for (const [at, row] of ROWS.entries()) {
    if (rows && !rows.includes(String(at + 1))) continue;
    const evals = scaled(row.evals);
    const title = [
      `${at + 1}. ${evals.toLocaleString('en')} eval${evals > 1 ? 's' : ''}`,
      row.concurrency ? `${row.concurrency} wide, shared server` : 'no options',
      row.delay ? `${row.delay} ms a call` : 'instant model',
    ].join(', ');
    const entrants = names.filter((name) => runsHere(name) && [...row.others, ...OURS].includes(name));

    // One untimed run fills each tool's caches. Then they take turns, so that a change in load falls on all alike.
    for (const name of entrants) await once(name, row.concurrency ? evals : 1, { ...row, delay: 0 });
    const samples = Object.fromEntries(entrants.map((name) => [name, []]));
    for (let repeat = 0; repeat < repeats; repeat++) {
      for (const name of entrants) {
        samples[name].push(await once(name, evals, row));
        console.error(`${title}: ${CONTESTANTS[name].title}: ${figures(samples[name].at(-1))}`);
      }
    }

    const results = Object.fromEntries(entrants.map((name) => [name, median(samples[name])]));
    table.push([title, ...names.map((name) => (results[name] ? figures(results[name]) : ''))]);
    const speed = (name) =>
      results[name] && results.mcpjam ? `${(results.mcpjam.seconds / results[name].seconds).toFixed(2)}x` : '';
    ratios.push([String(at + 1), ...OURS.map(speed)]);
  }
  printTable(['Suite', ...names.map((name) => CONTESTANTS[name].title)], table);
  printTable([`Row, against ${CONTESTANTS.mcpjam.title}`, ...OURS.map((name) => CONTESTANTS[name].title)], ratios);
}
