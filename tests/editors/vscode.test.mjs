// One user's session in VS Code, from an untrusted folder on. Each step builds on the last.

import assert from "node:assert/strict";
import fs from "node:fs";
import { join } from "node:path";
import { after, before } from "node:test";
import { recordFix } from "./fix.mjs";
import { argumentsShown, commandLine, createProject, eventually, lineOf, step } from "./project.mjs";
import { startVsCode } from "./vscode.mjs";

const BUTTON = '[id="dlight.dlight.record"]';
const METRIC = '[id="dlight.dlight.metric"]';
const TERMINAL = ".terminal-wrapper.active .xterm-rows";
const LENS = ".codelens-decoration a";
const HOVER = ".monaco-hover:visible";

const project = createProject();
const heavyHint = /\/\/ heavy *(\d+)% [\d.]+m?s/;
let vscode;
let page;

const titleButton = (name) => page.locator(`.editor-actions [aria-label^="${name}"]`);

/** A picker's preview moves the cursor too, but leaves the focus in the picker. */
async function cursorIsOn(line) {
  await page.locator(".editor-instance .monaco-editor.focused").waitFor();
  await vscode.shows('[id="status.editor.selection"]', new RegExp(`^\\s*Ln ${line},`));
}

/** The opacity of each tinted line, by its number. */
const heat = () =>
  page.evaluate(() => {
    const numbers = [...document.querySelectorAll(".editor-instance .line-numbers")];
    const tints = [
      ...document.querySelectorAll('.editor-instance .view-overlays [class*="TextEditorDecorationType"]'),
    ];
    return Object.fromEntries(
      tints.map((tint) => [
        numbers.find((number) => number.parentElement.style.top === tint.parentElement.style.top).textContent,
        Number(getComputedStyle(tint).backgroundColor.match(/([\d.]+)\)/)[1]),
      ]),
    );
  });

async function typeToTarget(name) {
  await vscode.shows(TERMINAL, /name\? *$/m);
  await page.locator(".terminal-wrapper.active").click();
  await page.keyboard.type(`${name}\n`);
  await vscode.shows(TERMINAL, new RegExp(`hello, ${name}`));
}

/** A shorter run would make dlight offer a repeat. */
async function stopAfterASecondOfWork(button) {
  await vscode.codeShows(/\/\/ heavy *\d+% [\d.]+s/);
  await button.click();
  await vscode.shows(BUTTON, /Record/);
  await vscode.shows(TERMINAL, /Exited with status/);
}

before(async () => {
  vscode = await startVsCode(project, "main.c");
  page = vscode.page;
});

after(async () => {
  // For whoever debugs a failure: where to save a picture of the window as the steps left it.
  if (process.env.DLIGHT_TEST_SCREENSHOT)
    await page?.screenshot({ path: process.env.DLIGHT_TEST_SCREENSHOT });
  await vscode?.close();
  await project.remove();
});

step("an untrusted folder has no Record; a trusted one has, and still no server", async () => {
  await vscode.shows('[id="status.workspaceTrust"]', /Restricted Mode/);
  await page.keyboard.press("F1");
  await vscode.type(">dlight: Choose Instruments");
  await vscode.shows(".quick-input-list", /No matching commands/);
  await page.keyboard.press("Escape");
  await vscode.trust();
  await vscode.shows(BUTTON, /Record/);
  assert.deepEqual(project.servers(), []);
});

step("the first Record asks what to run, and saves it", async () => {
  await titleButton("Record").click();
  await vscode.row("app").click();
  await vscode.shows(".quick-input-title", /Command to Record/);
  assert.equal(await page.locator(".quick-input-box input").inputValue(), "./app ");
  await vscode.type(commandLine);
  await page.keyboard.press("Enter");
  await vscode.shows(TERMINAL, argumentsShown);
  assert.match(project.read("dlight.toml"), /\[targets\.app\]/);
});

step("the target reads what is typed, and hints come while it runs", async () => {
  await typeToTarget("Ada");
  await vscode.codeShows(heavyHint);
  await vscode.shows(BUTTON, /Stop (?!0:00)\d:\d\d/);
});

step("a recording can be paused and resumed", async () => {
  await titleButton("Pause Recording").click();
  await vscode.shows(BUTTON, /paused/);
  await titleButton("Resume Recording").click();
  await vscode.shows(BUTTON, /Stop \d:\d\d\s*$/);
});

step("after Stop, the output and the summary stay, whatever was typed ahead", async () => {
  await page.locator(".terminal-wrapper.active").click();
  await page.keyboard.type("unread\n");
  await titleButton("Take Snapshot").click();
  await stopAfterASecondOfWork(titleButton("Stop Recording"));
  await vscode.shows(TERMINAL, /hello, Ada[\s\S]*main\.c:10/);
  await vscode.shows(METRIC, /cpu [\d.]+s/);
});

step("a hint gives the line's share, and heat follows the share", async () => {
  const share = project.shareOf("heavy");
  await eventually(async () => assert.ok(Math.abs((await vscode.code()).match(heavyHint)[1] - share) <= 1));
  await eventually(async () => {
    const tints = await heat();
    assert.ok(tints[lineOf("heavy")] > tints[lineOf("light")], JSON.stringify(tints));
    assert.equal(tints[1], undefined);
  });
});

step("a lens stands over a costly function, and leads to its callers", async () => {
  await vscode.shows(LENS, /\d+% total .* \d+% self · 1 caller/);
  await page
    .locator(LENS, { hasText: /1\scaller/ })
    .first()
    .click();
  await vscode.row(/main · main\.c:3[23]/).click();
  await cursorIsOn(`(${lineOf("calls heavy")}|${lineOf("calls light")})`);
});

step("the hover names a line's callers, and its link goes to one", async () => {
  await vscode.goTo(`${lineOf("light")}:20`);
  await vscode.command("Show or Focus Hover");
  await vscode.shows(HOVER, /cpu[\s\S]*Callers/);
  await page.locator(`${HOVER} a`, { hasText: "main" }).click();
  await cursorIsOn(lineOf("calls light"));
});

step("the picker has the hottest line first", async () => {
  await titleButton("Go to Hot Line").click();
  await vscode.shows(".quick-input-list", /^\d+% \S+\s*for .* heavy\s+heavy · main\.c:10\s+\d+% .* light/s);
  await vscode.row("main.c:15").click();
  await cursorIsOn(lineOf("light"));
});

step("next and previous go through the file's hot lines, and wrap around", async () => {
  const lines = Object.keys(await heat());
  await vscode.goTo(lines[0]);
  await cursorIsOn(lines[0]);
  await page.keyboard.press("Alt+]");
  await cursorIsOn(lines[1]);
  await page.keyboard.press("Alt+[");
  await cursorIsOn(lines[0]);
  await vscode.command("dlight: Go to Previous Hot Line");
  await cursorIsOn(lines.at(-1));
});

step("hints and heat follow their lines through edits, and a changed line loses them", async () => {
  await vscode.goTo(`${lineOf("light")}:5`);
  await page.keyboard.insertText("sink = 0; ");
  await vscode.goTo("1:1");
  await cursorIsOn(1);
  for (const line of [2, 3]) {
    await page.keyboard.press("Enter");
    await cursorIsOn(line);
  }
  await vscode.codeShows(/^12 .*\/\/ heavy *\d+%/m);
  await vscode.codeShows(/^17 +sink = 0; .*\/\/ light$/m);
  await eventually(async () => assert.deepEqual([12 in (await heat()), 17 in (await heat())], [true, false]));
  await vscode.command("File: Revert File");
  await vscode.codeShows(/^15 .*\/\/ light *\d+%/m);
});

step("Toggle hides the costs, and the status bar brings them back", async () => {
  await vscode.command("dlight: Toggle Costs");
  await vscode.codeHides(heavyHint);
  await vscode.shows(LENS, /^$/);
  await eventually(async () => assert.deepEqual(await heat(), {}));
  await page.locator(`${METRIC}:has(.codicon-eye-closed)`).click();
  await vscode.codeShows(heavyHint);
});

step("clangd's hints show beside dlight's", async () => {
  await vscode.command("Start clangd");
  await vscode.codeShows(/heavy\(rounds: *100000\); \/\/ calls heavy *\d+%/);
  await vscode.codeShows(/light\(rounds_with\w+: *100000\); \/\/ calls light *\d+%/);
  await vscode.shows(LENS, /\d+% total/);
});

step("with heap among the instruments, hints can show bytes", async () => {
  await vscode.command("dlight: Choose Instruments");
  await vscode.row(/^heap/).click();
  await page.locator(".quick-input-action .monaco-button", { hasText: "OK" }).first().click();
  await page.locator(BUTTON).click();
  await vscode.codeHides(heavyHint);
  await typeToTarget("Grace");
  await stopAfterASecondOfWork(page.locator(BUTTON));
  await page.locator(METRIC).click();
  await vscode.row("alloc-bytes").click();
  await vscode.codeShows(/\/\/ hoard *\d+% 12 MB/);
  await vscode.codeHides(heavyHint);
});

step("an earlier experiment can be opened", async () => {
  await vscode.command("dlight: Open Experiment");
  await vscode.row("app.1.dlight").click();
  await vscode.codeShows(heavyHint);
});

step("a program that is gone gets an error that offers another target", async () => {
  fs.rmSync(join(project.root, "app"));
  await page.locator(BUTTON).click();
  await vscode.shows(".notification-toast", /app is not found/);
  await page.locator(".notification-toast .monaco-button", { hasText: "Record Another Target" }).click();
  await vscode.row("two words").waitFor();
  await page.keyboard.press("Escape");
});

step("a server that dies is replaced", async () => {
  const [{ pid }] = project.servers();
  process.kill(pid, "SIGKILL");
  await eventually(() => assert.notEqual(project.servers()[0].pid, pid));
  await vscode.command("dlight: Switch Metric");
  await vscode.row(/^\s*allocs/).click();
  await vscode.codeShows(/\/\/ hoard *\d+% 12$/m);
});

step("a process from the picker is recorded with a chosen counter, and runs on after Stop", async () => {
  project.build();
  const app = project.startApp();
  await vscode.command("dlight: Choose Instruments");
  await vscode.row(/^heap/).click();
  await vscode.row(/^counters/).click();
  await page.keyboard.press("Enter");
  await vscode.row(/^task-clock/).click();
  await page.keyboard.press("Enter");
  await vscode.command("dlight: Attach to Process");
  await vscode.row(new RegExp(`^app\\s*${app.pid}`)).click();
  await vscode.shows(BUTTON, /Stop/);
  await stopAfterASecondOfWork(page.locator(BUTTON));
  await page.locator(METRIC).click();
  await vscode.row("task-clock").click();
  await vscode.shows(METRIC, /task-clock [\d.]+m?s/);
  await vscode.codeShows(heavyHint);
  assert.deepEqual([app.exitCode, app.signalCode], [null, null]);
  app.kill();
});

step(
  "the Experiments view sets a baseline, whose change shows in hints and lenses, and files experiments",
  async () => {
    const row = (name) => page.locator(".sidebar .customview-tree .monaco-list-row", { hasText: name });
    const act = async (name, action) => {
      await row(name).click({ button: "right" });
      await page.getByRole("menuitem", { name: action }).hover();
      await page.keyboard.press("Enter");
    };
    recordFix(project.root, project.env);
    await page.locator(".explorer-folders-view .monaco-list-row", { hasText: "fixable.c" }).click();
    await vscode.command("Focus on Experiments View");
    await act("fixable.1", "Set as Baseline");
    await vscode.codeShows(/\/\/ fixable *\d+% [\d.]+m?s ▼\d+%/);
    await vscode.shows(LENS, /▼\d+% better \([\d.]+m?s → [\d.]+m?s\)/);
    await vscode.codeHides(/\/\/ steady.*[▲▼]/);

    await act("fixable.1", "Rename");
    await vscode.type("slow");
    await page.keyboard.press("Enter");
    await row(/slow.*baseline/).waitFor();
    await act("slow", "Save Experiment As");
    await vscode.row("..").waitFor();
    await page.locator(".quick-input-widget .monaco-button:visible", { hasText: "OK" }).click();
    await eventually(() => project.read("slow.dlight"));
    await act("slow", "Merge");
    await vscode.row("fixable.2").click();
    await page.keyboard.press("Enter");
    await row(/merged\.1.*on show/).waitFor();
    await act("merged.1", "Delete");
    await page.locator(".monaco-dialog-box .monaco-button", { hasText: "Delete" }).click();
    await row("merged.1").waitFor({ state: "detached" });
    await row("slow").click();
    await row(/slow.*on show/).waitFor();
  },
);
