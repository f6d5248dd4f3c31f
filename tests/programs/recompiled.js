// Makes and drops one function after another, so that each takes the addresses of an earlier one.
// `step_N` writes N bytes. Needs --expose-gc.
const fs = require("node:fs");
const vm = require("node:vm");

const file = fs.openSync("data/saved", "w");
const write = (size) => fs.writeSync(file, Buffer.alloc(size));
for (let size = 100; size < 140; size++) {
  vm.runInThisContext(`(function step_${size}(write) { write(${size}); })`, `/made/${size}.js`)(write);
  globalThis.gc();
}
