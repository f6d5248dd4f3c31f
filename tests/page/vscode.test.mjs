// The page in a webview of real VS Code. Each step builds on the last.

import assert from "node:assert/strict";
import { after, before } from "node:test";
import { eventually, step } from "../editors/project.mjs";
import { startVsCode } from "../editors/vscode.mjs";
import { closeAll, lineWith, project, workspace } from "./browser.mjs";

const SCOPE = '[id="dlight.dlight.scope"]';
const inflating = /\/\/ inflating *\d+% [\d.]+m?s/;
let vscode;
let webview;

const lane = (name) => webview.getByRole("listitem", { name }).first();

before(async () => {
  const view = { viewport: { width: 2000, height: 1300 } };
  const settings = { "security.workspace.trust.enabled": false };
  vscode = await startVsCode({ ...project, root: workspace().root }, "albums.c", { view, settings });
  webview = vscode.page.frameLocator("iframe.webview.ready >> visible=true").frameLocator("#active-frame");
});

after(async () => {
  if (process.env.DLIGHT_TEST_SCREENSHOT)
    await vscode?.page.screenshot({ path: process.env.DLIGHT_TEST_SCREENSHOT });
  await vscode?.close();
  await closeAll();
});

step("the page opens beside the source in the editor's theme, and records in a terminal", async () => {
  await vscode.command("dlight: Open Timeline");
  await webview.getByLabel("Target", { exact: true }).fill("./albums");
  const paper = (element) => getComputedStyle(element).backgroundColor;
  assert.equal(
    await webview.locator("body").evaluate(paper),
    await vscode.page.locator(".editor-instance .monaco-editor").first().evaluate(paper),
  );
  await webview.getByRole("button", { name: "Record", exact: true }).click();
  await vscode.shows(".terminal-wrapper.active .xterm-rows", /Exited with status 0/);
  await webview.getByLabel("Run summary").getByText("albums.1.dlight").waitFor();
  await vscode.codeShows(inflating);
});

step("a double click on a frame puts the cursor on its line, and leaves the page in view", async () => {
  const plot = lane(/^clock of albums/).locator(".plot");
  const frame = webview.getByLabel("Stack").getByRole("button", { name: /^main/ });
  await plot.click({ position: { x: 30, y: 20 } });
  await eventually(async () => {
    if (!(await frame.isVisible())) await webview.getByRole("button", { name: "Next event" }).click();
    await frame.waitFor({ timeout: 1000 });
  });
  await frame.dblclick();
  await vscode.shows(
    '[id="status.editor.selection"]',
    new RegExp(`^\\s*Ln ${lineWith("    load_photos();")},`),
  );
  assert.equal(await plot.isVisible(), true);
  assert.equal(await vscode.page.locator(".editor-group-container").count(), 2);
});

step("selecting a thread rescopes the hints, and the status bar clears that", async () => {
  await vscode.goTo(lineWith("static void decode"));
  await vscode.codeShows(inflating);
  await lane(/^clock of worker-/)
    .locator(".title")
    .click();
  await vscode.shows(SCOPE, /thread \d+/);
  await vscode.codeHides(inflating);
  await vscode.codeShows(/\/\/ convolving *\d+%/);
  await vscode.page.locator(SCOPE).click();
  await vscode.codeShows(inflating);
  await webview.getByLabel("Active filters").waitFor({ state: "detached" });
});

step("the page goes on with the server that replaces a dead one", async () => {
  const [{ pid }] = project.servers();
  process.kill(pid, "SIGKILL");
  await eventually(() => assert.notEqual(project.servers()[0].pid, pid));
  await webview.getByRole("tab", { name: "Flame Graph" }).click();
  await webview.locator('.flame[aria-busy="false"]').waitFor();
  await webview.getByRole("alert").waitFor({ state: "detached" });
});
