// JSON text that Rust can read.
'use strict';

/** Stands before a BigInt's digits, so that they can be taken out of their quotes. */
const BIGINT_MARK = `bigint-${Math.random().toString(36).slice(2)}:`;

/**
 * A `JSON.stringify` replacer for `toJson`, which then writes a BigInt as a number.
 * @param {string} _key @param {unknown} value
 */
function withBigInts(_key, value) {
  return typeof value === 'bigint' ? `${BIGINT_MARK}${value}` : value;
}

/**
 * `JSON.stringify`, with each lone surrogate turned to U+FFFD, since a Rust string cannot hold one.
 * @param {unknown} value
 * @param {(this: any, key: string, value: unknown) => unknown} [replacer]
 */
function toJson(value, replacer) {
  let text = JSON.stringify(value, replacer);
  if (replacer) text = text.replaceAll(new RegExp(`"${BIGINT_MARK}(-?\\d+)"`, 'g'), '$1');
  if (!text.includes('\\ud')) return text;
  // Only lone surrogates are written as escapes. Matching `\\` too keeps an escaped backslash from starting one.
  return text.replace(/\\\\|\\ud[89a-f][0-9a-f]{2}/g, (escape) => (escape.length === 2 ? escape : '\ufffd'));
}

module.exports = { toJson, withBigInts };
