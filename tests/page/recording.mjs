// Recording from the page.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import fs from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { eventually } from "../editors/project.mjs";
import { assertNear, equals, holds, open, pointOf, project, RED, workspace } from "./browser.mjs";

// Its build waits for a file, so that it can be seen.
const CMAKE_LISTS = `cmake_minimum_required(VERSION 3.14)
project(built C)
execute_process(COMMAND sh -c "until [ -e go ] || [ ! -e albums.c ]; do sleep 0.05; done" WORKING_DIRECTORY \${CMAKE_SOURCE_DIR})
add_executable(built albums.c)
target_link_libraries(built pthread)
`;

const chosen = (page) => () => page.locator(".instruments .chip").allInnerTexts();

test("tar, step by step: instruments, target, record, fit, zoom, events, lanes, reset", async (t) => {
  const here = workspace();
  const tab = await open(t, here);
  const { page, button, lane, laneNames, dragBetween, pointIn, shows, details, fact, text, visible, choose } =
    tab;
  const heading = details.getByRole("heading").first();

  // The clock and the I/O monitor: one by a double click and one by dragging it to the lanes.
  await button("Remove clock").click();
  await button("Remove waits").click();
  await button("Instruments").click();
  await page.getByRole("menuitemcheckbox", { name: /^clock/ }).dblclick();
  await dragBetween(
    await pointIn(page.getByRole("menuitemcheckbox", { name: /^io/ })),
    await pointIn(lane("clock"), 0.05),
  );
  await page.keyboard.press("Escape");
  await equals(chosen(page), ["clock", "io"]);
  await equals(laneNames, ["clock", "io"]);

  // The target is the system's own tar, with neither source nor debug information.
  await page.getByLabel("Target", { exact: true }).fill("tar -b 10 -cf headers.tar -C /usr include");
  await button("Record").click();
  await shows(page.getByLabel("Run summary"), /tar\.1\.dlight/);
  await button("Fit all the data").click();
  await equals(laneNames, ["clock of tar", "io of tar"]);
  const { duration } = here.report("overview");
  await eventually(async () => assertNear((await visible())[1], duration, duration / 50));

  // Zoom in on some activity, and pick an event of the clock there.
  const plot = lane(/^clock/).locator(".plot");
  await dragBetween(await pointIn(plot, 0.4), await pointIn(plot, 0.6));
  await holds(async () => (await visible())[0] > duration * 0.35);
  await plot.click();
  await shows(heading, /^clock [\d,]+ of/);
  const position = async () => Number((await text(heading)).match(/([\d,]+) of/)[1].replaceAll(",", ""));
  const first = await position();
  await button("Previous event").click();
  await equals(position, first - 1);
  await button("Next event").click();
  await equals(position, first);

  // Down to the I/O of that moment, and along it to a write of one record, made by a function of tar's.
  const time = async () => Number.parseFloat(await text(fact("time"))) * 1e9;
  const sampled = await time();
  await button("Down a lane").click();
  await shows(heading, /^io /);
  assertNear(await time(), sampled, duration / 5);
  while (!/^write$/.test(await text(fact("operation")))) {
    const before = await position();
    await button("Next event").click();
    await equals(position, before + 1);
  }
  await shows(details, /path\s+\S+headers\.tar[\s\S]*written\s+5,120 B[\s\S]*STACK\s+\S*write[\s\S]*\ntar\n/);
  await button("Up a lane").click();
  await shows(heading, /^clock /);

  // Reset for the next example, and dismiss the I/O monitor. The file stays.
  await plot.click({ button: "right" });
  await choose("Reset Timeline");
  await equals(laneNames, ["clock", "io"]);
  await button("Dismiss io").click();
  await equals(chosen(page), ["clock"]);
  assert.deepEqual(here.experiments(), ["tar.1.dlight"]);
  await button("Show tar.1.dlight again").click();
  await lane(/^io of tar/).waitFor();
  await page.keyboard.press("Control+Alt+r");
  await equals(laneNames, ["clock"]);
});

test("lanes grow while recording, the summary counts threads by state, and Stop ends it", async (t) => {
  const here = workspace();
  const tab = await open(t, here);
  const { page, button, lane, shows, choose, paint, filters, view, names, text } = tab;
  const summary = page.getByLabel("Run summary");
  await button("Select target").click();
  await choose("./albums");
  await page.keyboard.type(" 'and wait'");
  await page.keyboard.press("Enter");
  await shows(summary, /^Recording\s+[\d.]+m?s\s+4 threads\s+1 sleep$/);
  await tab.colour("sleep", RED);
  const asleep = async () => (await paint(lane(/^waits of albums/).locator("canvas")))[RED]?.count ?? 0;
  await pointOf(tab, lane(/^waits of albums/).locator("canvas"), RED);
  const before = await asleep();
  await holds(async () => (await asleep()) > before);
  await holds(async () =>
    here.report("functions").some((fn) => fn.function === "main" && fn["sleep.total"] > 1e8),
  );

  await button("Take a snapshot").click();
  await shows(page.locator(".ruler .mark"), /Snapshot 1/);
  await button("Pause").click();
  await shows(summary, /^Paused/);
  await button("Resume").click();
  await shows(summary, /^Recording/);
  await button("Stop").click();
  await shows(summary, /^albums\.1\.dlight/);
  const overview = here.report("overview");
  assert.equal(overview.complete, true);
  assert.match(overview.command, /albums 'and wait'$/);

  await view("Functions");
  await holds(async () => (await names("Functions")).includes("convolve"));
  await tab.addFilter("Keep a snapshot", "2");
  await shows(filters, /Snapshot 2/);
  await holds(async () => !(await names("Functions")).includes("convolve"));
  await button("Snapshot 1").click();
  await holds(
    async () => (await names("Functions")).includes("convolve") && /Snapshot 1/.test(await text(filters)),
  );
});

test("a target that cannot run is refused with its cause, and is not saved", async (t) => {
  const here = workspace();
  const { page, button, shows } = await open(t, here);
  await button("Record").click();
  await shows(page.getByRole("alert"), /names no program/);
  await page.getByLabel("Target", { exact: true }).fill("./absent --flag");
  await button("Record").click();
  await shows(page.getByRole("alert"), /absent is not found; build it/);
  assert.equal(fs.readFileSync(join(here.root, "dlight.toml"), "utf8"), "");
});

test("a project's target is chosen from the list, built, and given arguments", async (t) => {
  const here = workspace();
  fs.writeFileSync(join(here.root, "CMakeLists.txt"), CMAKE_LISTS);
  const { page, button, choose, shows } = await open(t, here);
  await button("Select target").click();
  await choose(/^built\s*CMake/);
  await page.keyboard.type(" 'and wait'");
  await page.keyboard.press("Enter");
  await shows(page.getByLabel("Run summary"), /^Building/);
  fs.writeFileSync(join(here.root, "go"), "");
  await shows(page.getByLabel("Run summary"), /^Recording\s+[\d.]+m?s\s+\d/);
  await button("Stop").click();
  await shows(page.getByLabel("Run summary"), /^built\.1\.dlight/);
  assert.match(here.report("overview").command, /build\/cmake\/_\/built 'and wait'$/);
  await equals(() => page.getByLabel("Target", { exact: true }).inputValue(), "built 'and wait'");
});

test("counted calls give the functions a column of time per call", async (t) => {
  const here = workspace();
  here.record("clock,calls", "./albums");
  const { page, view, names, lane, shows } = await open(t, here);
  await shows(lane("calls"), /Totals only/);
  await view("Functions");
  await page.getByRole("columnheader", { name: /cpu per call/ }).click();
  const timed = here.report("functions").filter((row) => row["cpu.per-call"]);
  const longest = timed.reduce((one, other) => (other["cpu.per-call"] > one["cpu.per-call"] ? other : one));
  await equals(async () => (await names("Functions"))[1], longest.function);
});

test("a recording made in a terminal shows up in an open page", async (t) => {
  const here = workspace();
  const { page, lane, shows } = await open(t, here);
  await shows(page.getByRole("status").last(), /Ready to record/);
  here.record("heap", "./albums");
  await lane("heap").locator("canvas").waitFor();
  await equals(() => page.getByLabel("Target", { exact: true }).inputValue(), "./albums");
  await equals(chosen(page), ["heap"]);
});

test("a counter is chosen from the machine's, and gets a lane and a metric", async (t) => {
  const { page, button, choose, lane } = await open(t, workspace());
  await button("Instruments").click();
  await choose("Choose counters…");
  await page.getByLabel("Find a counter").fill("page-faults");
  await choose(/^page-faults/);
  await page.getByLabel("Target", { exact: true }).fill("./albums");
  await button("Record").click();
  await lane(/^page-faults of albums/).waitFor();
  await page.getByLabel("Metric", { exact: true }).selectOption("page-faults");
  await button("Record").waitFor();
  await equals(chosen(page), ["clock", "waits", "page-faults"]);
});

test("a process is attached to from a list, and runs on after Stop", async (t) => {
  const here = workspace();
  const target = spawn("./albums", ["wait"], { cwd: here.root, env: project.env, stdio: "ignore" });
  t.after(() => target.kill());
  const { page, button, shows, lane } = await open(t, here);
  await button("Attach to a process").click();
  await page.getByLabel("Find a process").fill(`${target.pid}`);
  await page.getByRole("menuitem", { name: new RegExp(`albums wait.*${target.pid}`) }).click();
  await lane(new RegExp(`of albums ${target.pid}$`)).waitFor();
  await button("Stop").click();
  await shows(page.getByLabel("Run summary"), /\.dlight/);
  assert.deepEqual([target.exitCode, target.signalCode], [null, null]);
});
