// Times a replay: node tests/dap/benchmark.mjs EXPERIMENT FUNCTION
// FUNCTION gets a breakpoint. DLIGHT_BINARY names the program to time.

import { dirname, resolve } from "node:path";
import { Client } from "./client.mjs";

const [experiment, name] = [resolve(process.argv[2]), process.argv[3]];

async function time(what, count, run) {
  const times = [];
  for (let turn = 0; turn < count; turn++) {
    const start = performance.now();
    await run();
    times.push(performance.now() - start);
  }
  console.log(
    `${times
      .sort((one, other) => one - other)
      [count >> 1].toFixed(2)
      .padStart(9)} ms  ${what}`,
  );
}

let client;
await time("start, to the first stack", 5, async () => {
  client?.process.kill();
  client = await Client.open({ root: dirname(experiment), env: process.env });
  await client.begin({ experiment });
  await client.stop();
});
const breakAt = (condition) => client.setFunctionBreakpointsRequest({ breakpoints: [{ name, condition }] });
await time("step, with its stack", 101, () => client.move("next"));
await time("step back, with its stack", 101, () => client.move("stepBack"));
await time("set a breakpoint", 5, () => breakAt());
await time("continue to it", 21, () => client.move("continue"));
await time("every thread's stack", 5, async () => {
  await client.move("stepIn");
  await Promise.all((await client.threadsRequest()).body.threads.map(({ id }) => client.frames(id)));
});
await breakAt("time < 0");
let isAtEnd = false;
await time("continue through the whole experiment, on a condition that never holds", 7, () => {
  isAtEnd = !isAtEnd;
  return client.move(isAtEnd ? "continue" : "reverseContinue");
});
await client.leave();
