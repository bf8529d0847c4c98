// Reads a JSON list of regular expressions on stdin, and prints for each why Ajv could not compile it, or null.
'use strict';

const { json } = require('node:stream/consumers');

/** @param {string} pattern @returns {string | null} */
function flawOf(pattern) {
  try {
    RegExp(pattern, 'u');
    return null;
  } catch (error) {
    // The message quotes the whole pattern before its reason.
    return String(error).split(': ').at(-1) ?? '';
  }
}

json(process.stdin).then((patterns) => {
  process.stdout.write(JSON.stringify(/** @type {string[]} */ (patterns).map(flawOf)));
});
