// The handler behind the relay, as examples/node sets it up. The first line of output is its URL, as JSON.
import { createServer } from "node:http";
import { relayListener, serveRelay } from "headway-client";
import { handle, job } from "./handler.js";

const server = serveRelay(createServer(relayListener(({ value }) => handle(/** @type {Buffer} */ (value)))));

if (job.Contender === "alone") {
  // The relay joins nothing for a service whose offer it does not get.
  server.prependListener("request", (_, response) => {
    const writeHead = response.writeHead.bind(response);
    /** @param {number} status @param {Record<string, string>} headers */
    const withNoOffer = (status, headers) => writeHead(status, { ...headers, "Headway-Accept": "" });
    Object.assign(response, { writeHead: withNoOffer });
  });
}

server.listen(0, "127.0.0.1", () => {
  const { port } = /** @type {import("node:net").AddressInfo} */ (server.address());
  console.log(JSON.stringify(`http://127.0.0.1:${port}/`));
});
