// The parts of GitHub that the Action uses, on loopback: comments, the token's login and release downloads.

import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';

import { listenOnLoopback } from './util.mjs';

export const TOKEN = 'ghs_token-for-the-loopback-api';
export const REPOSITORY = 'acme/shop';
export const PULL = 7;

/**
 * `downloads` maps a path to its bytes. `before(request)` may answer `[status, body]` in GitHub's place, and
 * `after(request)` may do so once the request has taken effect.
 */
export async function startGitHub({
  comments = [],
  login = 'github-actions[bot]',
  downloads = {},
  before,
  after,
} = {}) {
  const requests = [];

  function answer({ method, path, query, body, headers }) {
    if (path in downloads) return [200, downloads[path]];
    if (path.includes('/releases/')) return [404, { message: 'Not Found' }];
    if (headers.authorization !== `Bearer ${TOKEN}`) return [401, { message: 'Bad credentials' }];
    if (!headers['user-agent']) return [403, { message: 'A User-Agent header is required' }];
    if (body?.body?.length > 65_536) return [422, { message: 'Body is too long (maximum is 65536 characters)' }];
    const issues = `/repos/${REPOSITORY}/issues`;
    const route = `${method} ${path}`;
    if (route === 'POST /graphql') return [200, { data: { viewer: { login } } }];
    if (route === `GET ${issues}/${PULL}/comments`) {
      const size = Math.min(Number(query.get('per_page') ?? 30), 100);
      const page = Number(query.get('page') ?? 1);
      const link = page * size < comments.length && {
        link: `<${url}${path}?per_page=${size}&page=${page + 1}>; rel="next"`,
      };
      return [200, comments.slice((page - 1) * size, page * size), link];
    }
    if (route === `POST ${issues}/${PULL}/comments`) {
      comments.push({ id: 5_000_000_000 + comments.length, user: { login }, body: body.body });
      return [201, comments.at(-1)];
    }
    const edited = comments.find(({ id }) => route === `PATCH ${issues}/comments/${id}`);
    return edited ? [200, Object.assign(edited, { body: body.body })] : [404, { message: 'Not Found' }];
  }

  const server = createServer(async (incoming, outgoing) => {
    const { method, headers } = incoming;
    const { pathname: path, searchParams: query } = new URL(incoming.url, url);
    const request = { method, path, query, headers, body: method === 'GET' ? undefined : await json(incoming) };
    requests.push(request);
    const first = before?.(request) ?? answer(request);
    const [status, body, extra] = after?.(request) ?? first;
    outgoing.writeHead(status, { 'content-type': 'application/json', ...extra });
    outgoing.end(body instanceof Uint8Array ? body : JSON.stringify(body));
  });
  const url = `http://127.0.0.1:${await listenOnLoopback(server)}`;
  return { url, comments, requests };
}
