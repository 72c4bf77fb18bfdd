// A local chain with the official x402 facilitator and paying client, driven over HTTP by the tests.
// Usage: chain.cjs ANVIL_PORT. It prints one line of JSON once it is ready.
const { spawn } = require("node:child_process");
const crypto = require("node:crypto");
const { once } = require("node:events");
const fs = require("node:fs");
const http = require("node:http");
const { json } = require("node:stream/consumers");

const { x402Facilitator } = require("@x402/core/facilitator");
const { toFacilitatorEvmSigner } = require("@x402/evm");
const paying = require("@x402/evm/exact/client");
const settling = require("@x402/evm/exact/facilitator");
const { wrapFetchWithPayment, x402Client } = require("@x402/fetch");
const solc = require("solc");
const viem = require("viem");
const { generatePrivateKey, privateKeyToAccount } = require("viem/accounts");

const NETWORK = "eip155:84532";
const USDC = "0x036CbD53842c5426634e7929541eC2318f3dCF7e";
const MULTICALL = "0xcA11bde05977b3631167028862bE2a173976CA11";

const payerKey = generatePrivateKey();
const [payer, payee, sender] = [payerKey, generatePrivateKey(), generatePrivateKey()].map((key) => privateKeyToAccount(key));
const cdpKeys = { EdDSA: crypto.generateKeyPairSync("ed25519"), ES256: crypto.generateKeyPairSync("ec", { namedCurve: "P-256" }) };

async function startChain(port) {
  const platform = `${process.platform}-${process.arch === "x64" ? "amd64" : process.arch}`;
  const program = require.resolve(`@foundry-rs/anvil-${platform}/package.json`).replace("package.json", "bin/anvil");
  const anvil = spawn(program, ["--chain-id", "84532", "--port", port], { stdio: ["ignore", "pipe", "inherit"] });
  await new Promise((resolve) => anvil.stdout.on("data", (text) => String(text).includes("Listening") && resolve()));

  const rpc = `http://127.0.0.1:${port}`;
  const chain = viem.defineChain({ id: 84532, name: "local", nativeCurrency: { decimals: 18 }, rpcUrls: { default: { http: [rpc] } } });
  const wallet = viem.createWalletClient({ account: sender, chain, transport: viem.http(), pollingInterval: 50 }).extend(viem.publicActions);
  const sources = { source: { content: fs.readFileSync(`${__dirname}/Token.sol`, "utf8") } };
  const settings = { outputSelection: { "*": { "*": ["abi", "evm.deployedBytecode.object"] } } };
  const { Token, Multicall } = JSON.parse(solc.compile(JSON.stringify({ language: "Solidity", sources, settings }))).contracts.source;
  for (const [address, contract] of [[USDC, Token], [MULTICALL, Multicall]]) {
    await wallet.request({ method: "anvil_setCode", params: [address, `0x${contract.evm.deployedBytecode.object}`] });
  }
  await wallet.request({ method: "anvil_setBalance", params: [sender.address, viem.toHex(10n ** 20n)] });
  return { rpc, wallet, token: { address: USDC, abi: Token.abi } };
}

// Checks a JWT as Coinbase documents it, and returns its algorithm.
function checkedAlgorithm(request) {
  const parts = (request.headers.authorization ?? "").replace("Bearer ", "").split(".");
  if (parts.length !== 3) return "none";
  const [header, claims] = parts.slice(0, 2).map((part) => JSON.parse(Buffer.from(part, "base64url")));
  const key = { key: cdpKeys[header.alg].publicKey, dsaEncoding: "ieee-p1363" };
  const isRight =
    crypto.verify(header.alg === "ES256" ? "sha256" : null, Buffer.from(`${parts[0]}.${parts[1]}`), key, Buffer.from(parts[2], "base64url")) &&
    header.kid === "key-id" && header.typ === "JWT" && /^[0-9a-f]+$/.test(header.nonce) &&
    claims.sub === "key-id" && claims.iss === "cdp" && claims.exp === claims.nbf + 120 && Math.abs(claims.iat - Date.now() / 1000) < 60 &&
    claims.uris.join() === `POST ${request.headers.host}${request.url}`;
  if (!isRight) throw new Error("the JWT is wrong");
  return header.alg;
}

async function main() {
  const { rpc, wallet, token } = await startChain(process.argv[2]);
  const fund = async (units) => {
    const hash = await wallet.writeContract({ ...token, functionName: "setBalance", args: [payer.address, BigInt(units)] });
    await wallet.waitForTransactionReceipt({ hash });
  };
  await fund(1_000_000);
  const signer = toFacilitatorEvmSigner({ ...wallet, address: sender.address });
  const facilitator = new x402Facilitator().register(NETWORK, new settling.ExactEvmScheme(signer));
  const client = new x402Client().register(NETWORK, new paying.ExactEvmScheme(payer));

  const never = new Promise(() => {});
  const algorithms = new Set();
  let fault = null;
  let turn = Promise.resolve();
  // Two transactions at once would collide on the sender's account nonce.
  const settle = (body) => (turn = turn.catch(() => {}).then(() => facilitator.settle(body.paymentPayload, body.paymentRequirements)));
  const balance = async ({ address }) => Number(await wallet.readContract({ ...token, functionName: "balanceOf", args: [address] }));

  const routes = {
    "/x402/verify": (body) => (fault === "verify-hangs" ? never : facilitator.verify(body.paymentPayload, body.paymentRequirements)),
    "/x402/settle": async (body) => {
      if (fault === "settle-hangs-before") return never;
      if (fault === "wallet-is-emptied") await fund(0);
      const settlement = await settle(body);
      return fault === "settle-hangs-after" ? never : settlement;
    },
    "/fault": async (body) => {
      if (fault === "wallet-is-emptied") await fund(1_000_000);
      return { fault: (fault = body) };
    },
    "/cancel": async (nonce) => {
      const hash = await wallet.writeContract({ ...token, functionName: "cancel", args: [payer.address, nonce] });
      return (await wallet.waitForTransactionReceipt({ hash })).status;
    },
    "/state": async () => ({ payer: await balance(payer), payee: await balance(payee), algorithms: [...algorithms] }),
    "/sign": (challenge) => client.createPaymentPayload(challenge),
    "/fetch": async ({ url, body }) => {
      const response = await wrapFetchWithPayment(fetch, client)(url, { method: "POST", body: JSON.stringify(body) });
      const receipt = response.headers.get("payment-response");
      return { status: response.status, body: await response.json(), receipt: receipt && JSON.parse(atob(receipt)) };
    },
  };
  const server = http.createServer(async (request, response) => {
    try {
      if (request.url.startsWith("/x402/")) algorithms.add(checkedAlgorithm(request));
      response.end(JSON.stringify(await routes[request.url](await json(request))));
    } catch (error) {
      response.writeHead(500).end(String(error));
    }
  });
  await once(server.listen(0, "127.0.0.1"), "listening");

  const { d, x } = cdpKeys.EdDSA.privateKey.export({ format: "jwk" });
  const secrets = {
    EdDSA: Buffer.concat([d, x].map((half) => Buffer.from(half, "base64url"))).toString("base64"),
    ES256: cdpKeys.ES256.privateKey.export({ format: "pem", type: "sec1" }).replaceAll("\n", "\\n"),
  };
  console.log(JSON.stringify({ origin: `http://127.0.0.1:${server.address().port}`, rpc, payee: payee.address, payerKey, secrets }));
}

main();
