// An MCP server behind the official SDK's authorization server, each on a loopback port of its own.
// The SDK has the endpoints, and leaves the keeping of tokens to a provider.

import { randomUUID } from 'node:crypto';
import { createServer } from 'node:http';

import { DemoInMemoryAuthProvider } from '@modelcontextprotocol/sdk/examples/server/demoInMemoryOAuthProvider.js';
import * as errors from '@modelcontextprotocol/sdk/server/auth/errors.js';
import { requireBearerAuth } from '@modelcontextprotocol/sdk/server/auth/middleware/bearerAuth.js';
import {
  createOAuthMetadata,
  mcpAuthMetadataRouter,
  mcpAuthRouter,
} from '@modelcontextprotocol/sdk/server/auth/router.js';
import express from 'express';

import { sdkHandler } from './http-servers.mjs';
import { listenOnLoopback } from './util.mjs';

export const MACHINE_CLIENT = { client_id: 'ci', client_secret: 'machine-secret-7f3a9c1e' };

/** Rotates refresh tokens, and revokes every token when one is used twice, as OAuth 2.1 advises. */
class RotatingProvider extends DemoInMemoryAuthProvider {
  refreshTokens = new Map();
  /** Every token that was ever issued. */
  issued = [];
  /** The grant type of each request for a token. */
  grants = [];
  lifetime = 3600;
  beforeRefreshReply = async () => {};

  issue(clientId, scopes, resource) {
    const [access_token, refresh_token] = [randomUUID(), randomUUID()];
    this.tokens.set(access_token, { clientId, scopes, resource, expiresAt: Date.now() + 3_600_000 });
    this.refreshTokens.set(refresh_token, { clientId, scopes });
    this.issued.push(access_token, refresh_token);
    return { access_token, refresh_token, token_type: 'bearer', expires_in: this.lifetime, scope: scopes.join(' ') };
  }

  async exchangeAuthorizationCode(client, code, _verifier, _redirectUri, resource) {
    this.grants.push('authorization_code');
    const { scope } = await super.exchangeAuthorizationCode(client, code);
    return this.issue(client.client_id, scope.split(' '), resource);
  }

  async exchangeRefreshToken(client, token, scopes, resource) {
    this.grants.push('refresh_token');
    const grant = this.refreshTokens.get(token);
    if (grant?.clientId !== client.client_id) {
      this.revokeAll();
      throw new errors.InvalidGrantError(`The refresh token ${token} is not valid`);
    }
    this.refreshTokens.delete(token);
    await this.beforeRefreshReply();
    return this.issue(client.client_id, scopes ?? grant.scopes, resource);
  }

  async verifyAccessToken(token) {
    return super.verifyAccessToken(token).catch(() => {
      throw new errors.InvalidTokenError('The token is unknown or has expired');
    });
  }

  expireAccessTokens() {
    for (const token of this.tokens.values()) token.expiresAt = 1;
  }

  revokeAll() {
    this.tokens.clear();
    this.refreshTokens.clear();
  }
}

async function listen(context) {
  const app = express();
  const server = createServer(app);
  const origin = `http://127.0.0.1:${await listenOnLoopback(server)}`;
  context.after(() => server.close().closeAllConnections());
  return { app, origin };
}

/** The SDK does not serve this grant. */
const clientCredentials = (provider) => (request, response, next) => {
  const { grant_type, client_id, client_secret, scope = '', resource } = request.body;
  if (grant_type !== 'client_credentials') return next();
  provider.grants.push(grant_type);
  if (client_id !== MACHINE_CLIENT.client_id || client_secret !== MACHINE_CLIENT.client_secret) {
    return response.status(401).json({ error: 'invalid_client', error_description: `Wrong: ${client_secret}` });
  }
  response.json({ ...provider.issue(client_id, scope.split(' '), new URL(resource)), refresh_token: undefined });
};

/**
 * Every request needs the scope `read`, and a call of `count` needs `write`. `onMessage` sees each message before its
 * token is checked, and `metadata` overrides what the authorization server says of itself. `onToken` may answer a
 * request for a token, and then returns a true value. `service` is one of oauth-services.mjs.
 */
export async function serveOAuth(
  context,
  { handle = sdkHandler(), onMessage = () => {}, onToken, metadata, service } = {},
) {
  const authorization = await listen(context);
  const provider = new RotatingProvider();
  const unlimited = { rateLimit: false };
  const options = { provider, issuerUrl: new URL(authorization.origin), scopesSupported: ['read', 'write'] };
  const quirks = service?.({ ...authorization, provider, resource: () => url }) ?? {};
  const oauthMetadata = { ...createOAuthMetadata(options), ...quirks.metadata, ...metadata };
  const { advertise = () => oauthMetadata.issuer } = quirks;

  authorization.app.get('/.well-known/oauth-authorization-server', (_, response) => response.json(oauthMetadata));
  authorization.app.post('/token', (_, response, next) => void (onToken?.(response) || next()));
  authorization.app.post('/token', express.urlencoded(), clientCredentials(provider));
  authorization.app.use(mcpAuthRouter({ ...options, tokenOptions: unlimited, clientRegistrationOptions: unlimited }));

  const addServer = () => serveResource(context, { provider, oauthMetadata, advertise, handle, onMessage });
  const url = await addServer();
  return { url, addServer, provider, issuer: oauthMetadata.issuer };
}

/** `advertise(origin)` gives the issuer that the server at `origin` names. */
async function serveResource(context, { provider, oauthMetadata, advertise, handle, onMessage }) {
  const resource = await listen(context);
  const url = `${resource.origin}/mcp`;
  const advertised = { ...oauthMetadata, issuer: advertise(resource.origin) };
  resource.app.get('/.well-known/oauth-authorization-server', (_, response) => response.json(oauthMetadata));
  resource.app.use(mcpAuthMetadataRouter({ oauthMetadata: advertised, resourceServerUrl: new URL(url) }));
  resource.app.use(express.json(), (request, response) => {
    onMessage(request.body ?? {}, provider);
    const guard = requireBearerAuth({
      verifier: provider,
      requiredScopes: [request.body?.params?.name === 'count' ? 'write' : 'read'],
      expectedResource: new URL(url),
      resourceMetadataUrl: `${resource.origin}/.well-known/oauth-protected-resource/mcp`,
    });
    return guard(request, response, () => handle(request, response, request.body));
  });
  return url;
}
