// Spins, sleeps and writes in known functions, and prints what it can see of a profiler.
const fs = require("node:fs");

function hot(count) {
  let sum = 0;
  for (let index = 0; index < count; index++) sum = (sum * 31 + index) | 0; // @hot
  return sum;
}

function work() {
  let sum = 0;
  for (let round = 0; round < 400000; round++) sum ^= hot(1000);
  return sum;
}

function nap() {
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 300);
}

function save(file) {
  fs.writeSync(file, Buffer.alloc(1000));
}

const file = fs.openSync("data/saved", "w");
console.log(work(), file, process.execArgv, Object.keys(process.env));
nap();
save(file);
while (process.argv[2] === "forever") work();
