// AI SDK model objects. They stay in JavaScript, so that their middleware, custom fetch and signing keep working.
'use strict';

const { EvalFault, messageOf } = require('./errors.js');
const { heldValue, hold } = require('./held.js');

/** @typedef {import('../../index.js').ModelObject} ModelObject */

let isFetchLoaded = false;

/** @param {any} value @returns {value is ModelObject} */
function isModelObject(value) {
  return typeof value?.doGenerate === 'function';
}

/**
 * What stands for the object in Rust.
 * @param {ModelObject} model
 */
function modelReference(model) {
  const { reasoning, extra_body: extraBody } = /** @type {any} */ (model);
  if (typeof reasoning === 'string' || extraBody) {
    const message =
      `\`${extraBody ? 'extra_body' : 'reasoning'}\` has no effect on an AI SDK model object. Write the model as ` +
      "{ provider, name, … }, or set the object's providerOptions with the AI SDK's defaultSettingsMiddleware.";
    throw new EvalFault({ message, blame: 'suite' });
  }
  // Node loads `fetch` at first use, which takes some 40 ms. This has it done while the server starts.
  if (!isFetchLoaded) setTimeout(() => globalThis.Headers, 5).unref();
  isFetchLoaded = true;
  const { specificationVersion = 'unknown', provider = 'custom', modelId = 'unknown' } = model;
  return { $model: { id: hold(model), specificationVersion, provider, modelId } };
}

/** @param {number} id @param {object} options @param {AbortSignal} abortSignal */
async function generate(id, options, abortSignal) {
  try {
    const result = await heldValue(id).doGenerate({ ...options, abortSignal });
    // These repeat the whole request and reply.
    const echoes = { request: undefined, response: undefined, rawCall: undefined, rawResponse: undefined };
    return { value: { .../** @type {object} */ (result), ...echoes } };
  } catch (thrown) {
    const { name = 'Error', statusCode, isRetryable, responseHeaders, responseBody } = Object(thrown);
    return { error: { name, message: messageOf(thrown), statusCode, isRetryable, responseHeaders, responseBody } };
  }
}

module.exports = { generate, isModelObject, modelReference };
