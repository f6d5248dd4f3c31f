// Measures how long `dlight lsp` takes to start in a folder, and the memory that it then holds at rest.
//
//   node tests/lsp/benchmark.mjs DLIGHT FOLDER

import { spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { pathToFileURL } from "node:url";

const [dlight, folder] = process.argv.slice(2);
const RUNS = 31;

/** From the start of the process to its first status, which comes after its first look at the folder. */
async function measure() {
  const start = performance.now();
  const server = spawn(dlight, ["lsp"], { stdio: ["pipe", "pipe", "inherit"] });
  let heard = "";
  const exchange = async (message, awaited) => {
    const body = JSON.stringify({ jsonrpc: "2.0", ...message });
    server.stdin.write(`Content-Length: ${Buffer.byteLength(body)}\r\n\r\n${body}`);
    while (!heard.includes(awaited)) heard += await once(server.stdout, "data");
  };
  const params = { rootUri: pathToFileURL(folder).href, capabilities: {} };
  await exchange({ id: 1, method: "initialize", params }, "serverInfo");
  await exchange({ method: "initialized", params: {} }, "dlight/status");
  const milliseconds = performance.now() - start;
  await sleep(200);
  const kibibytes = fs.readFileSync(`/proc/${server.pid}/status`, "utf8").match(/VmHWM:\s*(\d+)/)[1];
  server.stdin.end();
  await once(server, "exit");
  return [milliseconds, (kibibytes * 1024) / 1e6];
}

const runs = [];
while (runs.length < RUNS) runs.push(await measure());
for (const [index, what] of ["start, ms", "peak resident, MB"].entries()) {
  const values = runs.map((run) => run[index]).sort((a, b) => a - b);
  const [least, median, most] = [0, RUNS >> 1, RUNS - 1].map((rank) => values[rank].toFixed(1));
  console.log(`${what}: median ${median}, from ${least} to ${most}`);
}
