// A workspace for each test, with app.c built in it, and the language server of an editor that has it open.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import fs from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { dlight, eventually, repository } from "../editors/project.mjs";
import { framed, readFrames } from "./frames.mjs";

export const scratch = fs.realpathSync(fs.mkdtempSync(join(tmpdir(), "dlight-dap-")));
const sources = join(import.meta.dirname, "project");
const lines = fs.readFileSync(join(sources, "app.c"), "utf8").split("\n");

/** The number, from 1, of the line of app.c that ends with this comment. */
export const lineOf = (comment) => lines.findIndex((line) => line.endsWith(`// ${comment}`)) + 1;

export function workspace(test) {
  const root = fs.mkdtempSync(join(scratch, "wörk space-"));
  const env = { ...process.env, DLIGHT_TEST_ROOT: root, XDG_CACHE_HOME: join(root, ".cache") };
  const run = (program, ...words) =>
    execFileSync(program, words, { cwd: root, env, encoding: "utf8", maxBuffer: 1 << 28, stdio: "pipe" });
  fs.cpSync(sources, root, { recursive: true });
  fs.writeFileSync(join(root, "dlight.toml"), "");
  run("cc", "-O0", "-g", "-pthread", "app.c", "-o", "app");
  /** All that the test has started and that still runs. */
  const processes = () =>
    fs
      .readdirSync("/proc")
      .filter((pid) => /^\d+$/.test(pid) && listOf(pid, "environ").includes(`DLIGHT_TEST_ROOT=${root}`))
      .map((pid) => ({ pid: Number(pid), command: listOf(pid, "cmdline") }));
  test.after(() =>
    eventually(() => {
      const left = processes();
      for (const { pid } of left) process.kill(pid, "SIGKILL");
      assert.deepEqual(left, []);
    }),
  );
  const report = (view, ...flags) => JSON.parse(run(dlight, "report", view, "--format", "json", ...flags));
  return {
    root,
    env,
    run,
    report,
    processes,
    app: join(root, "app"),
    source: join(root, "app.c"),
    nothingIsLeft: () => eventually(() => assert.deepEqual(processes(), [])),
    buildPlugin: () => run("cc", "-g", "-shared", "-fPIC", "plugin.c", "-o", "plugin.so"),
    /** One metric's totals, by function. */
    totals: (metric, ...flags) =>
      Object.fromEntries(
        report("functions", "--mode", "expert", ...flags)
          .filter((row) => row[`${metric}.total`] > 0)
          .map((row) => [row.function, row[`${metric}.total`]]),
      ),
    /** A command line that runs dlight without privileges and with perf events refused. */
    unprivileged() {
      run("cc", "-D_GNU_SOURCE", join(repository, "tests/programs/refuse_perf.c"), "-o", "refuse_perf");
      const powerless = process.getuid() === 0 ? ["setpriv", "--bounding-set=-all", "--inh-caps=-all"] : [];
      return [...powerless, join(root, "refuse_perf"), dlight];
    },
  };
}

export async function openEditor({ root, env, source }) {
  const server = spawn(dlight, ["lsp"], { cwd: root, env, stdio: ["pipe", "pipe", "inherit"] });
  const waiting = new Map();
  readFrames(server.stdout, ({ id, method, result }) => method || waiting.get(id)(result));
  const ask = (method, params) =>
    new Promise((resolve) => {
      const id = waiting.set(waiting.size, resolve).size - 1;
      server.stdin.write(framed({ jsonrpc: "2.0", id, method, params }));
    });
  await ask("initialize", { rootUri: pathToFileURL(root), capabilities: {} });
  server.stdin.write(framed({ jsonrpc: "2.0", method: "initialized", params: {} }));
  const textDocument = { uri: pathToFileURL(source) };
  const range = { start: { line: 0, character: 0 }, end: { line: 1000, character: 0 } };
  return {
    ask,
    heat: () => ask("dlight/lineHeat", { textDocument }),
    /** The labels of app.c's hints, by line. */
    async hints() {
      const labels = {};
      for (const { position, label } of await ask("textDocument/inlayHint", { textDocument, range }))
        labels[position.line + 1] = [...(labels[position.line + 1] ?? []), label];
      return labels;
    },
  };
}

function listOf(pid, file) {
  try {
    return fs.readFileSync(`/proc/${pid}/${file}`, "utf8").split("\0");
  } catch {
    return []; // It has ended, or is another user's.
  }
}
