// Real VS Code: code-server with the packaged extension, in Chromium.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import fs from "node:fs";
import { dirname, join } from "node:path";
import { launchChromium, which } from "./chromium.mjs";
import { dlight, eventually, repository } from "./project.mjs";

const SETTINGS = {
  "chat.disableAIFeatures": true,
  "editor.minimap.enabled": false,
  "editor.quickSuggestions": { other: "off" },
  "files.autoSave": "off",
  "security.workspace.trust.enabled": false,
  "security.workspace.trust.startupPrompt": "never",
  "terminal.integrated.gpuAcceleration": "off",
  "workbench.editor.enablePreview": false,
  // Otherwise a terminal or an editor that takes the focus late closes the picker that a step is using.
  "workbench.quickOpen.closeOnFocusLost": false,
  "workbench.secondarySideBar.defaultVisibility": "hidden",
  "workbench.startupEditor": "none",
  "workbench.welcomePage.walkthroughs.openOnInstall": false,
};

export const BUTTON = '[id="dlight.dlight.record"]';
export const METRIC = '[id="dlight.dlight.metric"]';
export const TERMINAL = ".terminal-wrapper.active .xterm-rows";
export const LENS = ".codelens-decoration a";
export const HOVER = ".monaco-hover:visible";
export const TOAST = ".notification-toast";

/** For one attempt of several. */
const BRIEFLY = { timeout: 5000 };

/** Opens the project's folder, or a `workspace` file, and in it a file if one is named. */
export async function startVsCode(project, file, { settings = {}, view = {}, workspace, vsix } = {}) {
  const address = await startCodeServer(project, { ...SETTINGS, ...settings }, vsix);
  const browser = await launchChromium(project.env);
  const page = await browser.newPage({ viewport: { width: 1400, height: 1300 }, ...view });
  page.setDefaultTimeout(60_000);
  const query = new URLSearchParams(workspace ? { workspace } : { folder: project.root });
  if (file)
    query.set(
      "payload",
      JSON.stringify([["openFile", `vscode-remote://${address}${join(project.root, file)}`]]),
    );
  await page.goto(`http://${address}/?${String(query).replaceAll("+", "%20")}`);
  await page
    .locator(file ? ".view-line" : BUTTON)
    .first()
    .waitFor({ timeout: 180_000 });
  const picker = page.locator(".quick-input-widget");
  const input = page.locator(".quick-input-box input");

  const vscode = {
    page,
    async close() {
      // For whoever debugs a failure: where to save a picture of the window as the steps left it.
      if (process.env.DLIGHT_TEST_SCREENSHOT)
        await page.screenshot({ path: process.env.DLIGHT_TEST_SCREENSHOT });
      await browser.close();
    },
    /** What all elements with this selector say, a line for each. */
    text: async (selector) =>
      (await page.locator(selector).allInnerTexts()).join("\n").replaceAll("\u00a0", " "),
    shows: (selector, pattern) => eventually(async () => assert.match(await vscode.text(selector), pattern)),
    /** The editor's rows from the top down, each as its number and its text with any hints. */
    code: () =>
      page.evaluate(() => {
        const rows = (selector) => [...document.querySelectorAll(`.editor-instance ${selector}`)];
        const numbers = new Map(
          rows(".line-numbers").map((row) => [row.parentElement.style.top, row.textContent]),
        );
        return rows(".view-line")
          .sort((a, b) => a.offsetTop - b.offsetTop)
          .map((row) => `${numbers.get(row.style.top)} ${row.textContent.replace(/\s/g, " ")}`)
          .join("\n");
      }),
    codeShows: (pattern) =>
      eventually(
        async () =>
          pattern.exec(await vscode.code()) ?? assert.fail(`no ${pattern} in\n${await vscode.code()}`),
      ),
    codeHides: (pattern) => eventually(async () => assert.doesNotMatch(await vscode.code(), pattern)),
    row: (text) => page.locator(".quick-input-list .monaco-list-row:visible", { hasText: text }).first(),
    /** Waits for the input box with these words in it, since the last one may still be open. */
    async answer(question, text) {
      await picker.filter({ hasText: question }).waitFor();
      await input.fill(text);
      await input.press("Enter");
      await picker.filter({ hasText: question }).waitFor({ state: "hidden" });
    },
    /** Sets rows of a picker with check boxes, and accepts it. */
    async check(question, ...rows) {
      const asking = picker.filter({ has: page.locator(".quick-input-title", { hasText: question }) });
      await asking.waitFor();
      for (const [text, isOn] of rows) {
        const box = vscode.row(text).getByRole("checkbox");
        await eventually(async () => {
          if ((await box.isChecked(BRIEFLY)) !== isOn) await vscode.row(text).click(BRIEFLY);
          assert.equal(await box.isChecked(BRIEFLY), isOn);
        });
      }
      await asking.locator(".monaco-button:visible", { hasText: "OK" }).click();
      await asking.waitFor({ state: "hidden" });
    },
    command: (title) => choose(`>${title}`, title),
    async open(name) {
      await choose(name, name.split("/").at(-1));
      await page.locator(".tab.active", { hasText: name.split("/").at(-1) }).waitFor();
      await vscode.focusEditor();
    },
    async goTo(place) {
      await choose(`:${place}`, /go to line \d/i);
      await picker.waitFor({ state: "hidden" });
      await vscode.cursorIsOn(parseInt(place, 10));
    },
    /** A picker's preview moves the cursor too, but leaves the focus in the picker; and keys need the focus. */
    async cursorIsOn(line) {
      await vscode.focusEditor();
      await vscode.shows('[id="status.editor.selection"]', new RegExp(`^\\s*Ln ${line},`));
    },
    focusEditor: () => page.locator(".editor-instance .monaco-editor.focused").first().waitFor(),
    /** For what VS Code drops when it redraws, as a hover or a menu: acts again until it is there. */
    until: (locator, act) =>
      eventually(async () => {
        await act(BRIEFLY);
        await locator.waitFor(BRIEFLY);
      }),
    /** The status bar's Record, and the target if it asks. */
    async recordByClicks(target) {
      await page.locator(BUTTON).click();
      await page.locator(TERMINAL).or(vscode.row(target)).first().waitFor();
      if (await picker.isVisible()) await vscode.row(target).click();
    },
  };

  /** An open palette does not learn of commands that were registered or enabled since, so it is opened afresh. */
  async function choose(typed, row) {
    await eventually(async () => {
      if (await picker.isVisible()) await input.press("Escape", BRIEFLY);
      await page.keyboard.press("F1");
      await input.fill(typed, BRIEFLY);
      await vscode.row(row).waitFor(BRIEFLY);
    });
    await vscode.row(row).click();
  }

  return vscode;
}

async function startCodeServer({ scratch, env }, settings, vsix) {
  const data = join(scratch, "code-server");
  fs.mkdirSync(join(data, "User"), { recursive: true });
  fs.writeFileSync(join(data, "User/settings.json"), JSON.stringify(settings));
  fs.writeFileSync(join(data, "config.yaml"), "auth: none\n");

  // The wrapper script on PATH splits arguments, so go around it.
  const programs = dirname(which("code-server"));
  const node = join(programs, "node");
  const common = [
    join(programs, "../share/code-server/out/node/entry.js"),
    `--config=${join(data, "config.yaml")}`,
    `--user-data-dir=${data}`,
    `--extensions-dir=${join(data, "extensions")}`,
  ];
  // Unless it seems to come from a command line, it takes PATH from a login shell.
  const options = { env: { ...env, EXTENSIONS_GALLERY: "{}", VSCODE_CLI: "1" } };
  if (!vsix) {
    vsix = join(scratch, "dlight.vsix");
    execFileSync(join(repository, "editor-vscode/package"), [vsix], {
      env: { ...env, DLIGHT_BINARY: dlight },
    });
    buildClangdExtension(join(data, "extensions/test.clangd-1.0.0"));
  }
  execFileSync(node, [...common, "--install-extension", vsix], options);

  const flags = ["--disable-telemetry", "--disable-update-check", "--disable-getting-started-override"];
  const server = spawn(node, [...common, "--bind-addr=127.0.0.1:0", ...flags], options);
  let log = "";
  for (const stream of [server.stdout, server.stderr]) {
    stream.on("data", (chunk) => {
      log += chunk;
    });
  }
  return eventually(() => log.match(/listening on http:\/\/(127\.0\.0\.1:\d+)/)?.[1] ?? assert.fail(log));
}

function buildClangdExtension(folder) {
  const source = join(import.meta.dirname, "clangd-extension");
  const modules = join(repository, "editor-vscode/node_modules");
  fs.cpSync(join(source, "package.json"), join(folder, "package.json"));
  const flags = ["--bundle", "--platform=node", "--external:vscode", "--log-level=warning"];
  execFileSync(
    join(modules, ".bin/esbuild"),
    [join(source, "extension.mjs"), ...flags, `--outdir=${folder}`],
    {
      env: { ...process.env, NODE_PATH: modules },
    },
  );
}
