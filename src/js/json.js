// JSON text that Rust can read.
'use strict';

/**
 * `JSON.stringify`, with each lone surrogate turned to U+FFFD, since a Rust string cannot hold one.
 * @param {unknown} value
 * @param {(this: any, key: string, value: unknown) => unknown} [replacer]
 */
function toJson(value, replacer) {
  const text = JSON.stringify(value, replacer);
  if (!text.includes('\\ud')) return text;
  // Only lone surrogates are written as escapes. Matching `\\` too keeps an escaped backslash from starting one.
  return text.replace(/\\\\|\\ud[89a-f][0-9a-f]{2}/g, (escape) => (escape.length === 2 ? escape : '\ufffd'));
}

module.exports = { toJson };
