// A baseline on the page: the list of changes, the two graphs, and the navigator.

import assert from "node:assert/strict";
import fs from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { recordFix } from "../editors/fix.mjs";
import { eventually } from "../editors/project.mjs";
import { equals, open, project, workspace } from "./browser.mjs";

const GREENS = ["#5fc497", "#8dd7b3", "#b9e6cf"];

test("a fix shows as better in words and in colour, and experiments are filed from the bar", async (t) => {
  const fixed = workspace();
  recordFix(fixed.root, project.env);
  const tab = await open(t, fixed);
  const { page, view, button, shows } = tab;
  const changes = page.getByRole("table", { name: "Changes" });
  await view("Compare");
  await button("Compare with the previous run").click();
  await shows(changes, /fixable\s+fixable\.c:5\s+▼\d+% better\s+[\d.]+m?s\s+[\d.]+m?s/);
  await button("Lines").click();
  await shows(changes, /fixable\s+fixable\.c:6\s+▼\d+% better/);

  await view("Call Graph");
  await shows(page.locator(".node", { hasText: "fixable" }), /▼\d+% better/);
  await view("Flame Graph");
  const { x, y } = await eventually(async () => {
    const painted = await tab.paint(page.locator(".flame canvas"));
    return GREENS.map((green) => painted[green]).find(Boolean).at;
  });
  await page.mouse.move(x, y);
  await shows(page.getByRole("tooltip"), /▼\d+% better [\d.]+m?s → [\d.]+m?s/);

  const navigator = page.getByRole("dialog", { name: "Experiments" });
  const row = (name) => navigator.getByRole("listitem", { name, exact: true });
  const answer = async (name, action, text) => {
    await button(action, row(name)).click();
    if (text) await navigator.getByRole("textbox").fill(text);
    await navigator.locator("[type=submit]").click();
    await navigator.locator("footer").waitFor();
  };
  await button("Experiments").click();
  await answer("fixable.1", "Rename", "<b>slow");
  await shows(row("<b>slow"), /baseline/);
  await answer("<b>slow", "Save As", "kept.dlight");
  assert.ok(fs.existsSync(join(fixed.root, "kept.dlight")));
  for (const name of ["<b>slow", "fixable.2"]) await row(name).getByRole("checkbox").check();
  await button("Merge the ticked").click();
  await shows(row("merged.1"), /on show/);
  await button("Baseline", row("fixable.2")).click();
  await shows(page.locator(".bar"), /vs fixable\.2/);
  await answer("merged.1", "Delete");
  await equals(() => fixed.experiments().sort(), ["<b>slow.dlight", "fixable.2.dlight"]);
  await row("<b>slow").locator(".about").click();
  await view("Compare");
  await shows(changes, /fixable\s+fixable\.c:5\s+▲[\d.]+× worse/);
});
