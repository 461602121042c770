// An OpenID provider for the tests, whose own login form takes any name: node provider.js PORT REDIRECT_URI SECRET
// A name is an account at example.com. One in JSON gives the claims itself: {"id_token": {...}, "userinfo": {...}}.
import Provider from "oidc-provider";

const [port, redirectUri, secret] = process.argv.slice(2);

function claimsOf(name, use) {
  if (name.startsWith("{")) return JSON.parse(name)[use] ?? {};
  return use === "userinfo" ? { email: `${name}@example.com`, email_verified: true } : {};
}

const provider = new Provider(`http://127.0.0.1:${port}`, {
  clients: [{ client_id: "casecast", client_secret: secret, redirect_uris: [redirectUri] }],
  claims: { email: ["email", "email_verified", "hd", "xms_edov"], profile: ["preferred_username"] },
  conformIdTokenClaims: false,
  pkce: { required: () => true },
  findAccount: (_, sub) => ({ accountId: sub, claims: (use) => ({ sub, ...claimsOf(sub, use) }) }),
});

// Its pages would fetch a web font from another host.
provider.use(async (context, next) => {
  await next();
  if (typeof context.body === "string") context.body = context.body.replace(/@import url\(.*?\);/g, "");
  if (context.path === "/favicon.ico") context.status = 204;
});
provider.listen(Number(port), "127.0.0.1");
