// Does for Rust what only JavaScript can: load an eval file, call a suite's function, call a model object.
'use strict';

const { enterFolder } = require('./environment.js');
const { EvalFault, messageOf } = require('./errors.js');
const { callCheck, callStub, registerFunction } = require('./functions.js');
const { toJson } = require('./json.js');
const { generate } = require('./models.js');
const { callRun, setFileContextId, strayError } = require('./runs.js');
const { plainData, withRunIds } = require('./suite.js');

/**
 * Makes the callback for one call into the core. It answers errors as data, and never rejects.
 * @param {(text: string) => unknown} writeToStderr
 * @param {Promise<boolean>} [aborted] Says whether the caller aborted the call before it ended.
 * @returns {import('./addon.js').Bridge}
 */
function createBridge(writeToStderr, aborted) {
  /** @type {Map<number, AbortController>} */
  const modelCalls = new Map();

  /** @type {Record<string, (message: any) => string | Promise<string>>} */
  const operations = {
    write({ text }) {
      writeToStderr(text);
      return '{}';
    },
    async load({ path, contextId }) {
      setFileContextId(contextId);
      const config = await require('./eval-file.js').loadEvalFile(path);
      return toJson({ value: withRunIds(config) }, plainData);
    },
    async run({ id, contextId }) {
      return toJson({ value: (await callRun(id, contextId)) ?? null });
    },
    async loadFunction({ path, name }) {
      return toJson({ value: registerFunction(await require('./eval-file.js').loadFunction(path, name), name) });
    },
    check: async ({ id, facts }) => toJson({ value: await callCheck(id, facts) }),
    stub: async ({ id, call }) => toJson({ value: await callStub(id, call) }),
    enter: ({ folder }) => toJson({ value: enterFolder(folder) }),
    strayError: () => toJson({ value: strayError() }),
    aborted: async () => toJson({ value: await aborted }),
    async generate({ id, call, options }) {
      const controller = new AbortController();
      modelCalls.set(call, controller);
      const answer = await generate(id, options, controller.signal);
      modelCalls.delete(call);
      return toJson(answer);
    },
    abort({ call }) {
      modelCalls.get(call)?.abort();
      return '{}';
    },
  };

  return async (text) => {
    try {
      const message = JSON.parse(text);
      return await operations[message.op](message);
    } catch (thrown) {
      return toJson({
        error: { message: messageOf(thrown), blame: thrown instanceof EvalFault ? thrown.blame : undefined },
      });
    }
  };
}

module.exports = { createBridge };
