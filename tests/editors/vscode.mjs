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
  "security.workspace.trust.startupPrompt": "never",
  "terminal.integrated.gpuAcceleration": "off",
  "workbench.editor.enablePreview": false,
  "workbench.secondarySideBar.defaultVisibility": "hidden",
  "workbench.startupEditor": "none",
};

/** Opens the project, not yet trusted, at a file. */
export async function startVsCode(project, file, { settings = {}, view = {} } = {}) {
  const address = await startCodeServer(project, { ...SETTINGS, ...settings });
  const browser = await launchChromium(project.env);
  const page = await browser.newPage({ viewport: { width: 1400, height: 1300 }, ...view });
  page.setDefaultTimeout(60_000);
  const payload = JSON.stringify([["openFile", `vscode-remote://${address}${join(project.root, file)}`]]);
  await page.goto(
    `http://${address}/?folder=${encodeURIComponent(project.root)}&payload=${encodeURIComponent(payload)}`,
  );
  await page.locator(".view-line").first().waitFor({ timeout: 180_000 });

  const vscode = {
    page,
    close: () => browser.close(),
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
    type: (text) => page.locator(".quick-input-box input").fill(text),
    command: (title) => choose(`>${title}`, title),
    /** Keys that are pressed before the editor has the focus back are lost. */
    async goTo(place) {
      await choose(`:${place}`, /go to line \d/i);
      await page.locator(".quick-input-widget").waitFor({ state: "hidden" });
      await page.locator(".editor-instance .monaco-editor.focused").first().waitFor();
    },
    async trust() {
      await page.locator('[id="status.workspaceTrust"]').click();
      await page.locator(".workspace-trust-editor .monaco-button", { hasText: /^Trust$/ }).click();
      await page.locator(".workspace-trust-editor.trusted").waitFor();
      await page.locator(".monaco-modal-editor-block .codicon-close").first().click();
    },
  };

  /** The palette closes when an earlier action takes the focus late, as it would for a user, who tries again. */
  function choose(typed, row) {
    return eventually(async () => {
      await page.keyboard.press("F1");
      await page.locator(".quick-input-box input").fill(typed, { timeout: 3000 });
      try {
        await vscode.row(row).waitFor({ timeout: 3000 });
      } catch (error) {
        // An open palette does not learn of commands that were registered since.
        await page.keyboard.press("Escape");
        throw error;
      }
    }).then(() => vscode.row(row).click());
  }

  return vscode;
}

async function startCodeServer({ scratch, env }, settings) {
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
  const options = { env: { ...env, EXTENSIONS_GALLERY: "{}" } };
  const vsix = join(scratch, "dlight.vsix");
  execFileSync(join(repository, "editor-vscode/package"), [vsix], { env: { ...env, DLIGHT_BINARY: dlight } });
  buildClangdExtension(join(data, "extensions/test.clangd-1.0.0"));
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
