// One user's session in VS Code, from an untrusted folder on. Each step builds on the last.

import assert from "node:assert/strict";
import fs from "node:fs";
import { join } from "node:path";
import { after, before } from "node:test";
import { recordFix } from "./fix.mjs";
import { argumentsShown, commandLine, createProject, eventually, lineOf, step } from "./project.mjs";
import { BUTTON, HOVER, LENS, METRIC, startVsCode, TERMINAL, TOAST } from "./vscode.mjs";

const project = createProject();
const heavyHint = /\/\/ heavy *(\d+)% [\d.]+m?s/;
let vscode;
let page;

const titleButton = (name) => page.locator(`.editor-actions [aria-label^="${name}"]`);

const cursorIsOn = (line) => vscode.cursorIsOn(line);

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

async function typeInTerminal(line) {
  await vscode.until(page.locator(".terminal-wrapper.active .xterm.focus"), (briefly) =>
    page.locator(".terminal-wrapper.active").click(briefly),
  );
  await page.keyboard.type(`${line}\n`);
}

async function typeToTarget(name) {
  await vscode.shows(TERMINAL, /name\? *$/m);
  await typeInTerminal(name);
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
  vscode = await startVsCode(project, "main.c", { settings: { "security.workspace.trust.enabled": true } });
  page = vscode.page;
});

after(async () => {
  await vscode?.close();
  await project.remove();
});

step("in an untrusted folder Record runs nothing, and says why; trust brings the Record lens", async () => {
  await vscode.shows('[id="status.workspaceTrust"]', /Restricted Mode/);
  await titleButton("Record").click();
  await vscode.shows(TOAST, /trust the folder first/);
  assert.doesNotMatch(await vscode.text(LENS), /Record/);
  assert.equal(fs.existsSync(join(project.root, ".dlight")), false);
  await page.locator(`${TOAST} .monaco-button`, { hasText: "Manage Workspace Trust" }).click();
  await page.locator(".workspace-trust-editor .monaco-button", { hasText: /^Trust$/ }).click();
  await page.locator(".workspace-trust-editor.trusted").waitFor();
  await page.locator(".monaco-modal-editor-block .codicon-close").first().click();
  await vscode.shows(LENS, /^Record$/);
});

step("a command typed into the picker of targets is recorded, and saved", async () => {
  await vscode.command("dlight: Record Another Target");
  await vscode.row("./app").waitFor();
  await vscode.answer("What to Record", commandLine);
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
  await typeInTerminal("unread");
  await vscode.shows(TERMINAL, /unread/);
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
  const caller = vscode.row(/main · main\.c:3[23]/);
  await vscode.until(caller, (briefly) =>
    page
      .locator(LENS, { hasText: /1\scaller/ })
      .first()
      .click(briefly),
  );
  await caller.click();
  await cursorIsOn(`(${lineOf("calls heavy")}|${lineOf("calls light")})`);
});

step("the hover names a line's callers, and its link goes to one", async () => {
  await vscode.goTo(`${lineOf("light")}:20`);
  await eventually(async () => {
    await vscode.command("Show or Focus Hover");
    const hover = page.locator(HOVER, { hasText: /cpu[\s\S]*Callers/ });
    await hover.locator("a", { hasText: "main" }).click({ timeout: 5000 });
  });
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
  await vscode.codeShows(/sink = 0; /);
  await vscode.goTo("1:1");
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
  await vscode.shows(LENS, /^Record$/);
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
  await vscode.check("Instruments", [/^heap/, true]);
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
  await vscode.shows(TOAST, /app is not found/);
  await page.locator(`${TOAST} .monaco-button`, { hasText: "Record Another Target" }).click();
  await vscode.row("two words").waitFor();
  await page.locator(".quick-input-box input").press("Escape");
  await vscode.row("two words").waitFor({ state: "hidden" });
});

step("a server that dies is replaced", async () => {
  const [{ pid }] = project.servers();
  process.kill(pid, "SIGKILL");
  await eventually(() => assert.notEqual(project.servers()[0].pid, pid));
  // A new server shows the newest experiment, which alone has this metric.
  await vscode.until(vscode.row(/^\s*allocs/), () => vscode.command("dlight: Switch Metric"));
  await vscode.row(/^\s*allocs/).click();
  await vscode.codeShows(/\/\/ hoard *\d+% 12$/m);
});

step("a process from the picker is recorded with a chosen counter, and runs on after Stop", async () => {
  project.build();
  const app = project.startApp();
  await vscode.command("dlight: Choose Instruments");
  await vscode.check("Instruments", [/^heap/, false], [/^counters/, true]);
  await vscode.check("Counters", [/^task-clock/, true]);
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
      const item = page.getByRole("menuitem", { name: action });
      await vscode.until(
        page.locator(".monaco-menu .action-item.focused", { has: item }),
        async (briefly) => {
          if (!(await item.isVisible())) await row(name).click({ button: "right", ...briefly });
          await item.hover(briefly);
        },
      );
      await page.keyboard.press("Enter");
    };
    recordFix(project.root, project.env);
    await vscode.open("fixable.c");
    await vscode.command("Focus on Experiments View");
    await row(/fixable\.2.*on show/).waitFor();
    await vscode.shows(".sidebar .pane-header", /\d+ experiments, [\d.]+ [kM]B/i);
    await act("fixable.1", "Set as Baseline");
    await vscode.codeShows(/\/\/ fixable *\d+% [\d.]+m?s ▼\d+%/);
    await vscode.shows(LENS, /▼\d+% better \([\d.]+m?s → [\d.]+m?s\)/);
    await vscode.codeHides(/\/\/ steady.*[▲▼]/);

    await act("fixable.1", "Rename");
    await vscode.answer("new name", "slow");
    await row(/slow.*baseline/).waitFor();
    await act("slow", "Save Experiment As");
    await vscode.row("..").waitFor();
    await page.locator(".quick-input-widget .monaco-button:visible", { hasText: "OK" }).click();
    await eventually(() => project.read("slow.dlight"));
    await act("slow", "Merge");
    await vscode.check("Merge", ["fixable.2", true]);
    await row(/merged\.1.*on show/).waitFor();
    await act("merged.1", "Delete");
    await page.locator(".monaco-dialog-box .monaco-button", { hasText: "Delete" }).click();
    await row("merged.1").waitFor({ state: "detached" });
    await row("slow").click();
    await row(/slow.*on show/).waitFor();
  },
);
