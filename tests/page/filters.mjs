// Selections and filters give every view the figures that `dlight report` gives for the same flags.

import assert from "node:assert/strict";
import fs from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { eventually } from "../editors/project.mjs";
import { albums, assertNear, BLUE, equals, holds, open, pointOf } from "./browser.mjs";

/** Waits until the page's functions and their costs are those of the report. */
function agrees({ page, table, clipboard }, ...flags) {
  const reported = albums()
    .report("functions", ...flags)
    .filter((fn) => fn["cpu.total"]);
  const expected = reported.map((fn) => `${fn.function} ${fn["cpu.self"]} ${fn["cpu.total"]}`).sort();
  return eventually(async () => {
    await table("Functions").press("Control+a");
    await page.keyboard.press("Control+c");
    const rows = (await clipboard()).trim().split("\n").slice(1);
    assert.deepEqual(rows.map((row) => row.split("\t").toSpliced(1, 1).join(" ")).sort(), expected);
  });
}

test("a range dragged on the ruler rescopes the views until it is cleared", async (t) => {
  const tab = await open(t, albums());
  const { view, ruler, dragBetween, pointIn, names, filters, button, shows, page, visible } = tab;
  const { duration } = albums().report("overview");
  const workersStart = albums()
    .report("events")
    .find(({ stack }) => stack.includes("filter_photos")).time;
  const has = async (name) => (await names("Functions")).includes(name);
  await view("Functions");
  await dragBetween(await pointIn(ruler, (0.8 * workersStart) / duration), await pointIn(ruler, 0.01));
  await shows(filters, /[\d.]+m?s – [\d.]+m?s/);
  await holds(async () => (await has("inflate")) && !(await has("convolve")));
  assertNear((await visible())[1], duration, duration / 50);
  await dragBetween(await pointIn(ruler.locator(".handle").last()), await pointIn(ruler, 0.7));
  await holds(() => has("convolve"));
  await button(/^Remove/, filters).click();
  await agrees(tab);

  await tab.addFilter("Keep a time range", "0.1-0.7");
  await agrees(tab, "--from", "0.1", "--to", "0.7");
  await page.getByRole("application", { name: "Lanes" }).press("Escape");
  await filters.waitFor({ state: "detached" });
});

test("threads are selected by their lanes or in their view", async (t) => {
  const tab = await open(t, albums());
  const { view, lane, row, button, filters, shows } = tab;
  await view("Functions");
  await lane(/^clock of worker-1/)
    .locator(".title")
    .click();
  await agrees(tab, "--thread", "worker-1");
  await lane(/^clock of albums/)
    .locator(".title")
    .click({ modifiers: ["Control"] });
  await agrees(tab, "--thread", "worker-1", "--thread", "albums");
  await view("Threads");
  await button("Clear all").click();
  await row("Threads", "worker-3").dblclick();
  await view("Functions");
  await agrees(tab, "--thread", "worker-3");
  await button("Clear all").click();
  await tab.addFilter("Keep a process", "albums");
  await shows(filters, /Process albums/);
  await agrees(tab, "--process", "albums");
});

test("hidden frames fold into their callers, in the lanes too, and the experiment stays as it is", async (t) => {
  const tab = await open(t, albums());
  const { view, row, choose, lane, paint, button, laneNames, page } = tab;
  const file = join(albums().root, ".dlight", albums().experiments()[0]);
  const before = fs.readFileSync(file);
  const canvas = lane(/^clock of albums/).locator("canvas");
  await view("Functions");
  await tab.colour("inflate", BLUE);
  await pointOf(tab, canvas, BLUE);
  await row("Functions", "inflate").click({ button: "right" });
  await choose("Hide This Function");
  await agrees(tab, "--hide", "^inflate$");
  await equals(async () => (await paint(canvas))[BLUE], undefined);
  await tab.addFilter("Hide a module", "libc*");
  await agrees(tab, "--hide", "^inflate$", "--hide-module", "libc*");
  await button("Clear all").click();
  await agrees(tab);

  await row("Functions", "sharpen").click({ button: "right" });
  await choose("Focus on This Subtree");
  await agrees(tab, "--focus", "sharpen");
  await holds(async () => !(await laneNames()).includes("clock of albums"));
  await button("Clear all").click();

  await button("Filter").click();
  await page.getByLabel("Hide all waiting").check();
  await holds(async () => !(await laneNames()).some((name) => name.startsWith("waits of")));
  assert.deepEqual(fs.readFileSync(file), before);
});

test("a filter that matches nothing says so, and a bad one is refused", async (t) => {
  const { addFilter, filters, shows, page, text } = await open(t, albums());
  await addFilter("Hide functions", "CWnd");
  await shows(filters, /no function matches `CWnd`/);
  await addFilter("Keep a thread", "nobody");
  await shows(filters, /no thread has the id or name `nobody`/);
  await addFilter("Hide functions", "(");
  await shows(page.getByRole("alert"), /`\(` is not a regular expression/);
  assert.doesNotMatch(await text(filters), /Hide \(/);
});
