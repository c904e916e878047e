// What only this client has. The protocol's cases are in test/clients, which also runs this file.
const assert = require("node:assert/strict");
const { spawnSync } = require("node:child_process");
const { once } = require("node:events");
const { createServer } = require("node:http");
const { test } = require("node:test");
const express = require("express");
const Fastify = require("fastify");
const client = require("..");
const { pack } = require("./packed.js");

const { permanent, relayListener, relayPlugin, retryAfter, serveRelay, unavailable } = client;
const fromRelay = { "Headway-Topic": "orders", "Headway-Partition": "0", "Headway-Offset": "7", "Headway-Attempt": "1" };
const record = {
  topic: "orders", partition: 0, offset: "7", attempt: 1, timestamp: null, key: null, orderingKey: null, value: "", headers: [],
};

/** Starts a server for one test, and returns a function that posts JSON to it. */
async function listen(t, server) {
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close());
  return async (path, headers, body = "{}") => {
    const request = { method: "POST", body, headers: { "Content-Type": "application/json", Connection: "close", ...headers } };
    const response = await fetch(`http://127.0.0.1:${server.address().port}${path}`, request);
    return { status: response.status, text: await response.text(), retryAfter: response.headers.get("Retry-After") };
  };
}

test("import and require give the same names", async () => {
  const imported = await import("../index.js");
  for (const [name, value] of Object.entries(client)) assert.equal(imported[name], value, name);
});

test("whatever is thrown gives a status, and the outermost mark holds", async (t) => {
  const loop = new Error("loop");
  loop.cause = loop;
  let thrown;
  const post = await listen(t, createServer(relayListener(() => Promise.reject(thrown))));
  for (const [error, status, text, delay = null] of [
    [new Error("charge", { cause: unavailable("down") }), 503, "charge"],
    [unavailable(permanent("bad")), 503, "bad"],
    [permanent(new SyntaxError("torn")), 422, "torn"],
    [retryAfter("busy", 0.2), 503, "busy", "1"],
    [retryAfter("busy", Infinity), 503, "busy", "300"],
    [retryAfter("busy", NaN), 503, "busy"],
    [Object.assign(new Error("another API's"), { status: 400 }), 500, "another API's"],
    [new Error("x".repeat(9000)), 500, "x".repeat(200)],
    [loop, 500, "loop"],
    [undefined, 500, "undefined"],
  ]) {
    thrown = error;
    assert.deepEqual(await post("/", fromRelay), { status, text, retryAfter: delay });
  }
});

test("a request that cannot be read runs nothing, and blames no record", async (t) => {
  const [handle, printed] = [t.mock.fn(), t.mock.method(console, "error", () => {})];
  const app = express().post("/", relayListener(handle)).post("/parsed", express.raw({ type: () => true }), relayListener(handle));
  const post = await listen(t, serveRelay(createServer(app), { drain: false }));
  const batch = { "Headway-Batch": "1" };
  for (const [path, headers, body, why] of [
    ["/", {}, "{}", /not from headway relay/],
    ["/", batch, "{secret", /^the batch is not JSON$/],
    ["/", batch, '{"records": [{"topic": "orders"}]}', /upgrade the relay/],
    ["/", { "Headway-Joined": "2" }, pack([record, record]).subarray(0, -1), /malformed/],
    ["/parsed", fromRelay, "{}", /a body parser has read/],
    ["/parsed", fromRelay, "", /a body parser has read/],
  ]) {
    const { status, text } = await post(path, headers, body);
    assert.equal(status, 503);
    assert.match(text, why);
  }
  assert.equal(handle.mock.callCount(), 0);
  assert.equal(printed.mock.callCount(), 4);
});

test("the results of a joined request go out between handlers that block", async (t) => {
  const [written, sockets] = [[], []];
  const server = createServer(relayListener(() => {
    written.push(sockets[0].bytesWritten);
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 30);
  }));
  const post = await listen(t, server.on("connection", (socket) => sockets.push(socket)));
  const { text } = await post("/", { "Headway-Joined": "3" }, pack([record, record, record]));
  const results = text.trim().split("\n").map((line) => JSON.parse(line));
  assert.deepEqual(results.map(({ index, status }) => [index, status]), [[0, 204], [1, 204], [2, 204]]);
  assert.ok(written[0] < written[1] && written[1] < written[2], String(written));
});

test("Fastify's hooks guard the route, and other routes keep their parsers", async (t) => {
  const [app, handle] = [Fastify(), t.mock.fn()];
  app.addHook("preHandler", async (request, reply) => (request.headers.authorization ? undefined : reply.code(401).send()));
  app.register(relayPlugin(handle), { prefix: "/records" });
  app.post("/orders", async (request) => request.body.id);
  await app.ready();
  const post = await listen(t, app.server);
  assert.equal((await post("/records", fromRelay)).status, 401);
  assert.equal(handle.mock.callCount(), 0);
  assert.equal((await post("/records", { ...fromRelay, Authorization: "yes" }, "{torn")).status, 204);
  assert.equal(String(handle.mock.calls[0].arguments[0].value), "{torn");
  assert.equal((await post("/orders", { Authorization: "yes" }, '{"id": "a"}')).text, "a");
});

test("Express still parses the requests of others", async (t) => {
  const app = express().use(express.json()).post("/orders", (request, response) => response.send(request.body.id));
  const post = await listen(t, serveRelay(createServer(app), { drain: false }));
  assert.equal((await post("/orders", {}, '{"id": "a"}')).text, "a");
  assert.throws(() => serveRelay(app), /what app.listen\(\) returns/);
});

test("the process exits after every server's onDrained, whatever else is open", () => {
  for (const [last, status] of [["", 0], ['throw new Error("no flush")', 1]]) {
    const script = `
      const { serveRelay } = require(${JSON.stringify(require.resolve(".."))});
      const serve = (onDrained) => serveRelay(require("node:http").createServer(), { onDrained }).listen(0, "127.0.0.1");
      serve(async () => { await require("node:timers/promises").setTimeout(50); console.log("flushed"); });
      serve(() => { ${last} }).on("listening", () => process.kill(process.pid, "SIGTERM"));
      setInterval(() => {}, 1000);`;
    const ended = spawnSync(process.execPath, ["--eval", script], { encoding: "utf8", timeout: 90_000 });
    assert.deepEqual([ended.status, ended.stdout], [status, "flushed\n"], ended.stderr);
  }
});
