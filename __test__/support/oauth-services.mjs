// Authorization servers that behave as real services are reported to, for the `service` of `serveOAuth`. Each puts its
// own rules in front of the official SDK's. None has been compared with the live service.

import express from 'express';

export const APP = { client_id: 'app', client_secret: 'app-secret+9d41/b7 c2' };
const BOTH_METHODS = { token_endpoint_auth_methods_supported: ['client_secret_basic', 'client_secret_post'] };
const WITH_OFFLINE_ACCESS = { scopes_supported: ['read', 'write', 'offline_access'] };
const refusal = (status, error, error_description) => [status, { error, error_description }];

/** `check(form, request)` may change the form, or return a refusal. `reply(status, body)` may return another. */
function onToken(app, { check, reply }) {
  app.post('/token', express.urlencoded(), (request, response, next) => {
    const send = response.json.bind(response);
    response.json = (body) => {
      const [status, changed] = reply?.(response.statusCode, body) ?? [response.statusCode, body];
      response.status(status);
      return send(changed);
    };
    const refused = check?.(request.body, request);
    return refused ? response.status(refused[0]).json(refused[1]) : next();
  });
}

/** `check(query)` may return the code of an error, with which the browser is sent back. */
function onAuthorize(app, check) {
  app.get('/authorize', ({ query }, response, next) => {
    const error = check(query);
    return error ? response.redirect(`${query.redirect_uri}?error=${error}&state=${query.state}`) : next();
  });
}

/** The SDK reads a client only from the form. */
function basicCredentials({ headers }) {
  if (!headers.authorization) return undefined;
  const pair = atob(headers.authorization.slice('Basic '.length)).replaceAll('+', ' ');
  const [client_id, client_secret] = pair.split(':').map(decodeURIComponent);
  return { client_id, client_secret };
}

export function supabase({ app }) {
  onToken(app, { reply: (status, body) => [status === 200 ? 201 : status, body] });
}

export function github({ app }) {
  const NAMES = { invalid_grant: 'bad_refresh_token', invalid_client: 'incorrect_client_credentials' };
  onToken(app, { reply: (_, body) => [200, body.error ? { ...body, error: NAMES[body.error] ?? body.error } : body] });
}

export function atlassian({ origin }) {
  return { advertise: () => `${origin}/VCeDsk8ZHncYF1g2`, metadata: { issuer: origin } };
}

/** Its metadata is on the MCP server's origin, and its issuer and endpoints are on another. */
export function slack({ app, origin }) {
  const reply = (_, body) => [200, body.error ? { ok: false, error: body.error } : { ...body, token_type: 'user' }];
  onToken(app, { reply });
  return { advertise: (own) => own, metadata: { issuer: origin } };
}

/** With no `scope`, a refresh is refused or, if `isSilent`, gives a token for something else. */
export const entra =
  ({ isCommon, isSilent, refusesResource } = {}) =>
  ({ app, origin, resource }) => {
    onAuthorize(app, (query) => refusesResource && 'resource' in query && 'invalid_target');
    onToken(app, {
      check(form) {
        if (refusesResource && 'resource' in form) return refusal(400, 'invalid_target', 'AADSTS9010010');
        form.resource = resource();
        if (form.grant_type !== 'refresh_token' || form.scope) return undefined;
        if (!isSilent) return refusal(400, 'invalid_request', 'AADSTS90009: It is requesting a token for itself.');
        form.scope = 'User.Read';
      },
    });
    if (!isCommon) return { metadata: WITH_OFFLINE_ACCESS };
    return { advertise: () => `${origin}/common/v2.0`, metadata: { issuer: `${origin}/{tenantid}/v2.0` } };
  };

export function salesforce({ app }) {
  const hasScope = (form) => form.grant_type === 'refresh_token' && 'scope' in form;
  onToken(app, { check: (form) => hasScope(form) && refusal(400, 'invalid_request', 'scope parameter not supported') });
}

/** It lists both methods, and holds each client to `method`. `seen` gets the method of each request. */
export const pythonSdk =
  (method, seen = []) =>
  ({ app }) => {
    app.post('/register', express.json(), ({ body }, _, next) => {
      body.token_endpoint_auth_method = method;
      next();
    });
    onToken(app, {
      check(form, request) {
        const basic = basicCredentials(request);
        seen.push(basic ? 'client_secret_basic' : 'client_secret_post');
        if (seen.at(-1) !== method) return refusal(401, 'invalid_client', 'Client secret is required');
        Object.assign(form, basic);
      },
    });
    return { metadata: BOTH_METHODS };
  };

/** It lists `offline_access` for the realm, and refuses it at one `step`. Its refresh tokens need no such scope. */
export const keycloak =
  (step) =>
  ({ app }) => {
    const refuses = (at, scope) => step === at && scope?.includes('offline_access');
    let asked;
    app.post('/register', express.json(), ({ body }, response, next) =>
      refuses('registration', body.scope) ? response.status(403).json({ error: 'insufficient_scope' }) : next(),
    );
    onAuthorize(app, ({ scope }) => refuses('page', (asked = scope)) && 'invalid_scope');
    const notAllowed = refusal(400, 'not_allowed', 'Offline tokens not allowed for the user or client');
    onToken(app, { check: () => refuses('code', asked) && notAllowed });
    return { metadata: WITH_OFFLINE_ACCESS };
  };

/** Only a login with `access_type=offline` gets a refresh token, and only the first, unless it asks for consent. */
export function google({ app }) {
  let [isOffline, hasConsented] = [false, false];
  onAuthorize(app, ({ access_type, prompt, scope }) => {
    isOffline = access_type === 'offline' && (!hasConsented || prompt === 'consent');
    hasConsented = true;
    return scope.includes('offline_access') && 'invalid_scope';
  });
  onToken(app, { reply: (status, body) => [status, isOffline ? body : { ...body, refresh_token: undefined }] });
}

/** It ignores `resource`. A login with no `audience` gives a token that is good for no API. */
export function auth0({ app, origin }) {
  let ofLogin;
  onAuthorize(app, ({ audience }) => void (ofLogin = audience));
  onToken(app, {
    check(form) {
      const isMachine = form.grant_type === 'client_credentials';
      if (isMachine && !form.audience) return refusal(403, 'access_denied', 'No audience parameter was provided');
      form.resource = (isMachine ? form.audience : ofLogin) ?? `${origin}/userinfo`;
    },
  });
}

/** Not a service: metadata that claims the name of the issuer `trusted`, and has a token endpoint of its own. */
export const claiming =
  (trusted) =>
  ({ origin }) => ({ advertise: () => origin, metadata: { issuer: trusted } });
