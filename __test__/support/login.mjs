// Plays the user of `mcp-eval login`.

import { start } from './cli.mjs';

const PRINTED_URLS = /^ {2}(http\S+)\n/gm;

/** Starts a login. Adds `url`, a promise of the URL that it prints, or of undefined if it ends first. */
export function startLogin(args, options) {
  const login = start(['login', ...args], options);
  const url = new Promise((resolve) => {
    login.child.stderr.on('data', () => {
      const [printed] = login.output.stderr.matchAll(PRINTED_URLS);
      if (printed) resolve(printed[1]);
    });
    login.child.on('close', () => resolve(undefined));
  });
  return Object.assign(login, { url });
}

/** A whole login, at an authorization server that asks the user nothing. Adds `pages`, the query of each page. */
export async function logIn(args, options) {
  const login = startLogin([...args, '--no-browser'], options);
  const visits = new Map();
  login.child.stderr.on('data', () => {
    for (const [, url] of login.output.stderr.matchAll(PRINTED_URLS)) if (!visits.has(url)) visits.set(url, fetch(url));
  });
  const outcome = await login.done;
  await Promise.all(visits.values());
  return { ...outcome, pages: [...visits.keys()].map((url) => Object.fromEntries(new URL(url).searchParams)) };
}

/** The arguments of the `login` command that a message names, if it names one. */
export function namedLogin(message) {
  const words = /`mcp-eval login ([^`]+)`/.exec(message)?.[1];
  return words?.match(/'[^']*'|\S+/g).map((word) => word.replaceAll("'", ''));
}
