// oidc-provider on loopback, over HTTPS, with a new signing key under the same `kid` at each start.
//   node server.mjs PORT CLIENT_AS_JSON
// An account is typed as SUBJECT/ADDRESS. The library's own pages load fonts from another host, so
// none of them is used.

import { generateKeyPairSync } from "node:crypto";
import { readFileSync } from "node:fs";
import { createServer } from "node:https";
import Provider from "oidc-provider";

const [port, client] = [Number(process.argv[2]), JSON.parse(process.argv[3])];
const { privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });
const addresses = new Map();

const provider = new Provider(`https://localhost:${port}`, {
  clients: [client],
  clientAuthMethods: [client.token_endpoint_auth_method],
  jwks: { keys: [{ ...privateKey.export({ format: "jwk" }), kid: "always-the-same" }] },
  cookies: { keys: ["of the test"] },
  claims: { openid: ["sub"], email: ["email", "email_verified"], profile: ["name"] },
  pkce: { required: () => true },
  features: { devInteractions: { enabled: false }, rpInitiatedLogout: { enabled: false } },
  findAccount: (_, sub) => ({
    accountId: sub,
    claims: () => ({ sub, email: addresses.get(sub), email_verified: true }),
  }),
  renderError: (context, error) => (context.body = error),
});

async function interact(request, response) {
  const { params } = await provider.interactionDetails(request, response);
  const account = new URL(request.url, provider.issuer).searchParams.get("account");
  if (account === null) {
    response.setHeader("Content-Type", "text/html");
    return response.end('<form><input name="account" aria-label="Account"></form>');
  }
  if (account === "") {
    return provider.interactionFinished(request, response, { error: "access_denied" });
  }
  const [accountId, address] = account.split("/");
  addresses.set(accountId, address);
  const grant = new provider.Grant({ accountId, clientId: params.client_id });
  grant.addOIDCScope(params.scope);
  const result = { login: { accountId }, consent: { grantId: await grant.save() } };
  return provider.interactionFinished(request, response, result);
}

const tls = { key: readFileSync("privkey.pem"), cert: readFileSync("fullchain.pem") };
const answer = provider.callback();
createServer(tls, (request, response) =>
  (request.url.startsWith("/interaction/") ? interact : answer)(request, response),
).listen(port, "127.0.0.1", () => console.log("listening"));
