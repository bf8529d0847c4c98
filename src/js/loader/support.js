// Which Node versions let the loader hook `import` in the server's own thread, and the flags that start it.
'use strict';

const [major, minor, patch] = process.versions.node.split('.').map(Number);

/** @param {number} line @param {number} leastMinor */
const isAtLeast = (line, leastMinor, leastPatch = 0) =>
  major === line && (minor - leastMinor || patch - leastPatch) >= 0;

/** The versions on which tsx 4.23 itself trusts `module.registerHooks`. */
const hasSyncHooks = isAtLeast(22, 22, 3) || isAtLeast(24, 11, 1) || isAtLeast(25, 1) || major > 25;

/** Node 20 has no such hooks. But it gets no more releases, so its internal loader can be relied on as it stands. */
const hasKnownInternals = isAtLeast(20, 19);

/** Node's flags for a JavaScript or TypeScript server. */
function loaderArgs() {
  // Bun runs TypeScript itself, and has none of Node's hooks.
  if (process.versions.bun) return [];
  const requiring = (/** @type {string} */ file) => ['--require', require('node:path').join(__dirname, file)];
  if (hasSyncHooks) return requiring('preload.js');
  if (hasKnownInternals) return ['--expose-internals', ...requiring('preload.js')];
  const tsx = require('node:url').pathToFileURL(require.resolve('tsx')).href;
  return [...requiring('nearest-tsconfig.js'), '--import', tsx];
}

module.exports = { hasSyncHooks, loaderArgs };
