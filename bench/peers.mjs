// mcp-evals beside its peers and the floor, with the ratios that it aims for.

import { CONTESTANTS } from './contestants.mjs';
import { figures, measure, median, printTable, workOf } from './measure.mjs';

const faster = (peer, times) => (ours, row) => {
  const ratio = row[peer]?.seconds / ours.seconds;
  return [ratio, `${ratio.toFixed(2)}x as fast as ${CONTESTANTS[peer].title}`, `${times}x`, ratio >= times];
};
const lighter = (peer, times) => (ours, row) => {
  const ratio = row[peer]?.megabytes / ours.megabytes;
  return [ratio, `1/${ratio.toFixed(2)} of the memory of ${CONTESTANTS[peer].title}`, `1/${times}`, ratio >= times];
};
const nearFloor = (percent) => (ours, row) => {
  const over = (ours.seconds / row.floor?.seconds - 1) * 100;
  return [
    over,
    `${Math.abs(over).toFixed(1)}% ${over < 0 ? 'under' : 'over'} the floor`,
    `${percent}% over`,
    over <= percent,
  ];
};

const SHARING = ['promptfoo', 'mcpjam', 'floor', 'object'];
const ROWS = [
  { evals: 1, delay: 0, others: ['v2', ...SHARING], yaml: [faster('mcpjam', 2)], grade: [faster('mcpjam', 1.7)] },
  {
    evals: 1000,
    concurrency: 64,
    delay: 0,
    others: SHARING,
    yaml: [faster('mcpjam', 3), lighter('mcpjam', 3)],
    grade: [faster('mcpjam', 1.5)],
  },
  { evals: 1000, concurrency: 64, delay: 250, others: SHARING, yaml: [nearFloor(3)], grade: [nearFloor(10)] },
  { evals: 20, delay: 250, others: ['v2'], yaml: [faster('v2', 1.8)], grade: [faster('v2', 1.4)] },
  {
    evals: 20,
    concurrency: 64,
    delay: 250,
    others: ['v2', 'floor'],
    yaml: [faster('v2', 18)],
    grade: [faster('v2', 16)],
  },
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
    const entrants = names.filter((name) => runsHere(name) && (row.others.includes(name) || name in row));

    // One untimed run fills each tool's caches. Then they take turns, so that a change in load falls on all alike.
    for (const name of entrants) await once(name, evals, { ...row, delay: 0 });
    const samples = Object.fromEntries(entrants.map((name) => [name, []]));
    for (let repeat = 0; repeat < repeats; repeat++) {
      for (const name of entrants) {
        samples[name].push(await once(name, evals, row));
        console.error(`${title}: ${CONTESTANTS[name].title}: ${figures(samples[name].at(-1))}`);
      }
    }

    const results = Object.fromEntries(entrants.map((name) => [name, median(samples[name])]));
    table.push([title, ...names.map((name) => (results[name] ? figures(results[name]) : ''))]);
    for (const name of entrants.filter((name) => name in row)) {
      for (const [ratio, measured, aim, isMet] of row[name].map((goal) => goal(results[name], results))) {
        const verdict = evals === row.evals ? (isMet ? 'met' : 'MISSED') : 'scaled: no verdict';
        if (!Number.isNaN(ratio)) ratios.push([String(at + 1), CONTESTANTS[name].title, measured, aim, verdict]);
      }
    }
  }
  printTable(['Suite', ...names.map((name) => CONTESTANTS[name].title)], table);
  printTable(['Row', 'Form', 'Measured', 'Aim', ''], ratios);
}
