// A session in VS Code with two folders and nothing configured: targets, the debugger, and writing instruments.

import assert from "node:assert/strict";
import fs from "node:fs";
import { join } from "node:path";
import { after, before } from "node:test";
import { addFolder, buildStages, createProject, dlight, eventually, step } from "./project.mjs";
import { BUTTON, HOVER, LENS, METRIC, startVsCode, TERMINAL, TOAST } from "./vscode.mjs";

const WATCH = '[id="dlight.dlight.watch"]';
const FRAME = ".debug-call-stack .monaco-list-row";
const EXECUTABLE = /^\s*\.\/stages(?!\.c)/;
const VARIABLES = ".debug-variables";

const project = createProject();
const [crate, stages] = ["crate", "stages"].map((name) => addFolder(project, name));
let vscode;
let page;

const toolbar = (name) => page.locator(`.debug-toolbar [aria-label^="${name}"]:not(.disabled)`).first();
const experiments = (root) =>
  fs.readdirSync(join(root, ".dlight")).filter((name) => name.endsWith(".dlight"));

async function hasRecorded(root, count) {
  await eventually(() => assert.equal(experiments(root).length, count));
  await vscode.shows(TERMINAL, /Exited with status 0/);
  await vscode.shows(BUTTON, /Record/);
}

async function stopDebugging() {
  await toolbar("Stop").click();
  await page.locator(".debug-toolbar").waitFor({ state: "hidden" });
}

before(async () => {
  buildStages(stages, "-O1");
  const workspace = join(project.scratch, "both.code-workspace");
  fs.writeFileSync(workspace, JSON.stringify({ folders: [{ path: "crate" }, { path: "stages" }] }));
  vscode = await startVsCode(project, null, { workspace });
  page = vscode.page;
});

after(async () => {
  await vscode?.close();
  await project.remove();
});

step(
  "with no file open no server runs, and two clicks at most build a Cargo project and show its hints",
  async () => {
    assert.deepEqual(project.servers(), []);
    await vscode.recordByClicks("sums");
    await vscode.shows(TERMINAL, /Compiling sums[\s\S]*summed/);
    await vscode.codeShows(/\/\/ in main *\d+%/);
    await hasRecorded(crate, 1);
  },
);

step("the lens above a test records just that test", async () => {
  await page.locator(LENS, { hasText: /Record\stest/ }).click();
  await vscode.codeShows(/\/\/ in the test *\d+%/);
  await vscode.codeHides(/\/\/ in main *\d+%/);
  await hasRecorded(crate, 2);
});

step("one key saves the file and records again; a failed build shows the compiler's output", async () => {
  await vscode.open("src/main.rs");
  await vscode.goTo("2:1");
  await page.keyboard.insertText("const BAD: u8 = nowhere;");
  await page.locator(".tab.active.dirty").waitFor();
  await page.keyboard.press("Shift+Alt+P");
  await vscode.shows(TERMINAL, /cannot find value `nowhere`[\s\S]*Exited with status [1-9]/);
  await vscode.shows(TOAST, /nowhere/);
  await vscode.shows(BUTTON, /Record/);
  await vscode.command("Notifications: Clear All Notifications");
  await vscode.goTo("2:1");
  await page.keyboard.press("Shift+End");
  await page.keyboard.press("Delete");
  await vscode.codeHides(/nowhere/);
  await page.keyboard.press("Shift+Alt+P");
  await vscode.shows(TERMINAL, /test squares \.\.\. ok/);
  await hasRecorded(crate, 3);
});

step(
  "the status and the commands follow the active file's folder; F5 records with no launch.json",
  async () => {
    await vscode.shows(BUTTON, /Record in crate/);
    await vscode.open("stages.c");
    await vscode.shows(BUTTON, /Record in stages/);
    await page.locator(METRIC).waitFor({ state: "hidden" });
    await page.keyboard.press("F5");
    await vscode.row(EXECUTABLE).click();
    await vscode.codeShows(/\/\/ first *\d+%[\s\S]*\/\/ second *\d+%/);
    await vscode.shows(BUTTON, /Record in stages/);
    await page.locator(".debug-toolbar").waitFor({ state: "hidden" });
    assert.equal(fs.existsSync(join(stages, ".vscode")), false);
    assert.equal(project.servers().length, 1);
  },
);

step(
  "a replay runs to a breakpoint and steps back over it, and a click on a frame opens its source",
  async () => {
    await vscode.goTo(15);
    await page.keyboard.press("F9");
    await page.locator(".codicon-debug-breakpoint").first().waitFor();
    await vscode.command("dlight: Step Through Experiment");
    await toolbar("Step Back").waitFor();
    await toolbar("Continue").click();
    await vscode.shows(FRAME, /second\s+stages\.c\s+15/);
    await vscode.command("View: Close All Editors");
    await page.locator(".tab").first().waitFor({ state: "detached" });
    // For a moment, the callers of the stop before still show.
    await page.locator(FRAME, { hasText: /main\s*stages\.c\s*22/ }).click();
    await vscode.shows('[id="status.editor.selection"]', /Ln 22,/);
    await vscode.codeShows(/\/\/ calls second/);

    const time = async () => Number((await vscode.text(VARIABLES)).match(/time =\s+([\d.]+)s/)[1]);
    // The pane lags, and may still show the first event. `second` starts after 0.3 s.
    const atBreakpoint = await eventually(async () => {
      const shown = await time();
      assert.ok(shown > 0.25, `${shown}`);
      return shown;
    });
    // The pane waits for the steps to end, so it is read only after them.
    await vscode.until(page.locator(FRAME, { hasText: /first\s*stages\.c/ }), () =>
      toolbar("Step Back").click(),
    );
    await eventually(async () => assert.ok((await time()) < atBreakpoint));
    await stopDebugging();
  },
);

step("a cppdbg configuration is profiled between breakpoints", async () => {
  const configuration = {
    type: "cppdbg",
    request: "launch",
    name: "Debug stages",
    program: `\${workspaceFolder}/stages`,
    args: ["two words"],
    environment: [{ name: "GREETING", value: "good day" }],
  };
  fs.mkdirSync(join(stages, ".vscode"));
  fs.writeFileSync(join(stages, ".vscode/launch.json"), JSON.stringify({ configurations: [configuration] }));
  await vscode.open("stages.c");
  await vscode.command("Remove All Breakpoints");
  await vscode.goTo(22);
  await page.keyboard.press("F9");
  await page.locator(".start-debug-action-item", { hasText: "Debug stages" }).waitFor();
  await vscode.command("dlight: Profile Between Breakpoints");
  await vscode.shows(FRAME, /main.*stages\.c\s+22/s);
  await vscode.codeShows(/\/\/ first *\d+%/);
  await vscode.codeHides(/\/\/ second *\d+%/);
  await vscode.command("Focus on Debug Console View");
  await vscode.shows(".repl", /given <two words> and <good day>/);
  await stopDebugging();
  await vscode.shows(BUTTON, /Record/);
});

step("while watching, a rebuild is recorded and compared with the run before", async () => {
  await vscode.command("dlight: Record After Each Rebuild");
  await vscode.row(EXECUTABLE).click();
  await vscode.shows(WATCH, /Watching .*stages/);
  // Watching starts with a run, the folder's third.
  await eventually(() => assert.equal(experiments(stages).length, 3));
  await vscode.codeShows(/\/\/ second *\d+%/);
  await vscode.shows(BUTTON, /Record/);
  buildStages(stages, "-O0");
  await eventually(() => assert.ok(experiments(stages).length > 3));
  await vscode.shows(METRIC, /cpu [\d.]+m?s · /);
  await page.locator(WATCH).click();
  await page.locator(WATCH).waitFor({ state: "hidden" });
  await vscode.shows(BUTTON, /Record/);
});

step("Trace calls on a function records its calls", async () => {
  await vscode.goTo("8:15");
  const action = page.locator(".action-widget .monaco-list-row", { hasText: "Trace calls of first" });
  await vscode.until(action, () => vscode.command("Quick Fix"));
  await page.keyboard.press("Enter");
  await vscode.codeShows(/\/\/ calls first *100%/);
  await vscode.shows(METRIC, /traced-/);
  await vscode.shows(BUTTON, /Record/);
});

step("a new instrument opens from a template, and has diagnostics, completion and hovers", async () => {
  await vscode.command("dlight: New Instrument");
  await vscode.answer("New Instrument", "mine");
  await vscode.codeShows(/name = "mine"/);
  await vscode.goTo("1:1");
  await page.keyboard.insertText("descriptoin = 1\n");
  await page.locator(".squiggly-error").first().waitFor();
  await vscode.goTo("1:3");
  await vscode.until(page.locator(HOVER, { hasText: /descriptoin/ }), () =>
    vscode.command("Show or Focus Hover"),
  );
  await vscode.command("File: Revert File");
  await page.locator(".squiggly-error").waitFor({ state: "detached" });

  const [, line] = await vscode.codeShows(/^(\d+) function = /m);
  await vscode.goTo(`${line}:3`);
  await vscode.until(page.locator(HOVER, { hasText: /function/ }), () =>
    vscode.command("Show or Focus Hover"),
  );
  await vscode.goTo(`${line}:1`);
  await page.keyboard.insertText("\n");
  await vscode.goTo(`${line}:1`);
  const offer = page.locator(".suggest-widget .monaco-list-row", { hasText: "usdt" });
  await vscode.until(offer, () => vscode.command("Trigger Suggest"));
  await vscode.command("File: Revert File");
});

step("the walkthrough opens, with its pages", async () => {
  await vscode.command("Welcome: Open Walkthrough");
  await vscode.row("Get Started with dlight").click();
  const media = page.frameLocator("iframe.webview.ready >> visible=true").frameLocator("#active-frame");
  await page.locator(".getting-started-step", { hasText: "Measure more than time" }).click();
  await media.getByText("An instrument is a small TOML file").waitFor();
});

step("a program of another version is pointed out", async () => {
  assert.doesNotMatch(await vscode.text(TOAST), /version/);
  // To the real program, the extension then seems to be of another version.
  const disguise = join(project.scratch, "disguise.cjs");
  const script = `#!/usr/bin/env node
    const server = require("child_process").spawn(${JSON.stringify(dlight)}, ["lsp"], { stdio: ["pipe", 1, 2] });
    server.on("exit", process.exit);
    process.stdin.setEncoding("latin1").on("end", () => server.stdin.end());
    process.stdin.on("data", (text) => server.stdin.write(text.replace(/(Options":{"version":")\\d/, "$19"), "latin1"));`;
  fs.writeFileSync(disguise, script, { mode: 0o755 });
  const machine = join(project.scratch, "code-server/Machine");
  fs.mkdirSync(machine, { recursive: true });
  fs.writeFileSync(join(machine, "settings.json"), JSON.stringify({ "dlight.path": disguise }));
  await vscode.shows(TOAST, /\b9\.\d+\.\d+/);
});
