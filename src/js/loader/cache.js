// Remembers what tsx made of each file. An entry holds the very text that it was made from, so it cannot be stale.
'use strict';

const { readFileSync, renameSync, writeFileSync } = require('node:fs');
const { basename, join } = require('node:path');
const { threadId } = require('node:worker_threads');

const { cacheDir, project } = require('./project.js');

/**
 * FNV-1a. It only names files, and loading `node:crypto` would cost more than all the look-ups.
 * @param {string} text
 */
function shortHash(text) {
  let hash = 0x811c9dc5;
  for (let at = 0; at < text.length; at++) hash = Math.imul(hash ^ text.charCodeAt(at), 0x01000193);
  return (hash >>> 0).toString(36);
}

/** One file, as it is now, compiled one way. */
class CacheEntry {
  /** @param {'import' | 'require' | 'main'} use @param {string} path @param {string} source */
  constructor(use, path, source) {
    this.path = path;
    this.source = source;
    this.key = `${use}\n${path}\n${project?.stamp}`;
    this.file = join(cacheDir ?? '', `${basename(path).slice(-40)}-${shortHash(this.key)}.json`);
  }

  /** @returns {string | undefined} */
  read() {
    try {
      const { key, source, code = source } = JSON.parse(readFileSync(this.file, 'utf8'));
      return key === this.key && source === this.source ? code : undefined;
    } catch {
      return undefined;
    }
  }

  /** @param {string} code */
  write(code) {
    const { key, source, file } = this;
    const draft = `${file}.${process.pid}-${threadId}`;
    try {
      // tsx reads the file for itself, and may have seen a later edit.
      if (readFileSync(this.path, 'utf8') !== source) return;
      writeFileSync(draft, JSON.stringify({ key, source, code: code === source ? undefined : code }));
      renameSync(draft, file);
    } catch {
      // A full disk only makes the next start slower.
    }
  }
}

exports.CacheEntry = CacheEntry;
