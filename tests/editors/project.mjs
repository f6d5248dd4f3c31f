// A small C project in a temporary folder, for an editor to open.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import fs from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

export const repository = join(import.meta.dirname, "../..");
export const dlight = process.env.DLIGHT_BINARY ?? join(repository, "target/debug/dlight");

/** A command line whose arguments a shell, or VS Code, would change if it read them again. */
export const commandLine = `./app 'two words' '$HOME; \${env:HOME}'`;
export const argumentsShown = /argument <two words>\s+argument <\$HOME; \$\{env:HOME\}>/;

const source = fs.readFileSync(join(import.meta.dirname, "project/main.c"), "utf8");

/** The number, from 1, of the line of main.c that ends with this comment. */
export function lineOf(comment) {
  return source.split("\n").findIndex((line) => line.endsWith(`// ${comment}`)) + 1;
}

/** Everything that a test starts gets `env`, by which `remove` finds what is still running. */
export function createProject() {
  const scratch = fs.realpathSync(fs.mkdtempSync(join(tmpdir(), "dlight-editor-")));
  const root = join(scratch, "my pröject");
  fs.mkdirSync(root);
  fs.writeFileSync(join(root, "main.c"), source);
  fs.writeFileSync(join(root, "notes.txt"), "Nothing here has a cost.\n");
  const build = () => execFileSync("cc", ["-O0", "-g", "main.c", "-o", "app"], { cwd: root });
  build();

  const env = { ...process.env, LC_ALL: "C.UTF-8", DLIGHT_TEST_SCRATCH: scratch };
  // Cargo locks its home, for which another build on the machine would make a test wait.
  env.CARGO_HOME = join(scratch, "cargo");
  for (const kind of ["CONFIG", "DATA", "STATE", "CACHE"]) env[`XDG_${kind}_HOME`] = join(scratch, kind);

  const processes = () =>
    fs
      .readdirSync("/proc")
      .filter(
        (pid) => /^\d+$/.test(pid) && readList(pid, "environ").includes(`DLIGHT_TEST_SCRATCH=${scratch}`),
      )
      .map((pid) => ({ pid: Number(pid), command: readList(pid, "cmdline") }));

  const report = (view) =>
    JSON.parse(execFileSync(dlight, ["report", view, "--format", "json"], { cwd: root, env }));

  return {
    scratch,
    root,
    env,
    build,
    /** Starts the program outside the editor, already past its question. */
    startApp: () => spawn("sh", ["-c", "exec ./app <notes.txt"], { cwd: root, env, stdio: "ignore" }),
    servers: () => processes().filter(({ command }) => command[1] === "lsp"),
    read: (path) => fs.readFileSync(join(root, path), "utf8"),
    /** A line's percentage of the newest experiment's CPU time, as the command line reports it. */
    shareOf(comment) {
      const { "cpu.total": cost } = report("lines").find(({ line }) => line === lineOf(comment));
      return (100 * cost) / report("functions")[0]["cpu.total"];
    },
    async remove() {
      await eventually(() => {
        const left = processes();
        for (const { pid } of left) process.kill(pid, "SIGKILL");
        assert.deepEqual(left, []);
      });
      fs.rmSync(scratch, { recursive: true, force: true });
    },
  };
}

/** Copies a folder of tests/editors beside the project, as a project of its own. */
export function addFolder({ scratch }, name) {
  const root = join(scratch, name);
  fs.cpSync(join(import.meta.dirname, name), root, { recursive: true });
  return root;
}

/** The program appears whole, however slow the linker is. */
export function buildStages(root, level) {
  execFileSync("cc", [level, "-fno-inline", "-g", "stages.c", "-o", "../linked"], { cwd: root });
  fs.renameSync(join(root, "../linked"), join(root, "stages"));
}

let failedStep;

/** A test that builds on those before it, and so does not wait in vain after one has failed. */
export function step(name, run) {
  test(name, async () => {
    assert.equal(failedStep, undefined, "an earlier step failed");
    failedStep = name;
    await run();
    failedStep = undefined;
  });
}

/** Repeats a check until it passes. The limit only ends a test that would hang. */
export async function eventually(check) {
  const deadline = Date.now() + 1000 * (process.env.DLIGHT_TEST_SECONDS ?? 60);
  for (;;) {
    try {
      return await check();
    } catch (error) {
      if (Date.now() > deadline) throw error;
      await sleep(100);
    }
  }
}

function readList(pid, file) {
  try {
    return fs.readFileSync(`/proc/${pid}/${file}`, "utf8").split("\0");
  } catch {
    return []; // It has ended, or is another user's.
  }
}
