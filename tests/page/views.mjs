// The views below the timeline, held against `dlight report`.

import assert from "node:assert/strict";
import fs from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { eventually } from "../editors/project.mjs";
import { albums, assertNear, BLUE, equals, holds, lineWith, open, pointOf, workspace } from "./browser.mjs";

test("the overview's check boxes add metrics to the preview and to the threads", async (t) => {
  const { page, shows, table, view, row, details } = await open(t, albums());
  const overview = page.getByRole("tabpanel");
  await shows(overview, /^\.\/albums\n[\s\S]*Duration\s+[\d.]+m?s[\s\S]*Threads\s+4/);
  await shows(page.getByLabel("Time by state"), /running [\d.]+m?s/);
  await shows(page.getByLabel("Time by state"), /sleep [\d.]+m?s/);
  const headers = (name) => async () =>
    (await table(name).locator(".header .cost").allInnerTexts()).join(", ");
  await equals(headers("Preview"), "cpu self, cpu total");
  await page.getByRole("checkbox", { name: "sleep", exact: true }).check();
  await page.getByRole("checkbox", { name: "lock", exact: true }).check();
  await equals(headers("Preview"), "cpu self, cpu total, sleep self, sleep total, lock self, lock total");

  await view("Threads");
  await equals(headers("Threads"), "cpu total, sleep total, lock total");
  await row("Threads", "albums").click();
  await shows(details, /^albums[\s\S]*\block\s[\s\S]*write-bytes\s+6\.3 MB\s+100%/);
  await view("Overview");
  await page.getByRole("checkbox", { name: "sleep", exact: true }).uncheck();
  await equals(headers("Preview"), "cpu self, cpu total, lock self, lock total");
});

test("functions sort by any column with <Total> first, and show their callers and callees beneath", async (t) => {
  const { page, view, names, table, button, row, shows } = await open(t, albums());
  const sortBy = (name) => button(name, table("Functions")).click();
  const leading = (count) => async () => (await names("Functions")).slice(0, count);
  await view("Functions");
  await equals(leading(2), ["<Total>", "convolve"]);
  await sortBy("cpu total");
  await equals(leading(3), ["<Total>", "filter_photos", "convolve"]);
  await sortBy("Function");
  const ours = async () =>
    (await names("Functions")).filter((name) => /^(<Total>|blur|main|sharpen)$/.test(name));
  await equals(ours, ["<Total>", "blur", "main", "sharpen"]);
  await sortBy("Function");
  await equals(ours, ["<Total>", "sharpen", "main", "blur"]);

  await row("Functions", "main").click();
  await shows(page.getByLabel("Called by"), /<Total>/);
  await shows(page.getByLabel("Calls", { exact: true }), /load_photos[\s\S]*save_album/);
  await button(/load_photos/, page.getByLabel("Calls", { exact: true })).click();
  await shows(table("Functions").getByRole("row", { selected: true }), /load_photos/);
  await page.getByRole("searchbox").fill("CODE");
  await equals(() => names("Functions"), ["<Total>", "encode", "decode"]);
  await page.getByRole("searchbox").fill("no such");
  await shows(table("Functions"), /Nothing here matches/);
});

test("rows are chosen by keyboard and copied with the figures of `dlight report`", async (t) => {
  const { page, view, row, clipboard } = await open(t, albums());
  const [total, first, second] = albums().report("functions");
  const line = (fn) =>
    [fn.function, fn.line ? `albums.c:${fn.line}` : "", fn["cpu.self"], fn["cpu.total"]].join("\t");
  const header = "function\tplace\tcpu.self\tcpu.total";
  await view("Functions");
  await row("Functions", "<Total>").click();
  await page.keyboard.press("Control+c");
  await equals(clipboard, `${header}\n${line(total)}\n`);
  for (const key of ["ArrowDown", "Shift+ArrowDown", "Control+c"]) await page.keyboard.press(key);
  await equals(clipboard, `${header}\n${line(first)}\n${line(second)}\n`);
});

test("the metric and the mode change what every view shows", async (t) => {
  const { page, view, names, button } = await open(t, albums());
  await view("Functions");
  await page.getByLabel("Metric", { exact: true }).selectOption("lock-waits");
  await holds(
    async () =>
      (await names("Functions")).includes("add_to_catalogue") && !(await names("Functions")).includes("blur"),
  );
  for (const mode of ["Expert", "Machine", "User"]) {
    await button(mode).click();
    const reported = albums().report("functions", "--mode", mode.toLowerCase(), "--metric", "lock-waits");
    const expected = reported.filter((fn) => fn["lock-waits.total"]).map((fn) => fn.function);
    await equals(async () => (await names("Functions")).sort(), expected.sort());
  }
});

test("the function detail draws callers and callees, and projects a saving", async (t) => {
  const { page, view, row, shows, text } = await open(t, albums());
  await view("Functions");
  await row("Functions", "sharpen").click();
  await view("Function Detail");
  await shows(page.locator(".flow .caller"), /filter_photos/);
  await shows(page.locator(".flow .callee"), /convolve/);
  await shows(page.getByLabel("Calls", { exact: true }), /convolve/);
  await page.getByLabel("Saving").fill("80");
  const sharpen = albums()
    .report("functions")
    .find((fn) => fn.function === "sharpen");
  await eventually(async () => {
    const [whole, own] = [...(await text(page.getByLabel("Projection"))).matchAll(/saves (\d+)ms/g)];
    assertNear(whole[1] * 1e6, sharpen["cpu.total"] * 0.8, 1e6);
    assertNear(own[1] * 1e6, sharpen["cpu.self"] * 0.8, 1e6);
  });
  await page.locator(".flow .callee", { hasText: "convolve" }).click();
  await shows(page.locator(".flow .subject"), /^convolve/);
});

test("the call graph marks the costliest path, and its nodes expand, hide, move and light up", async (t) => {
  const { page, view, button, choose, dragBetween, pointIn } = await open(t, albums());
  const node = (name) => page.locator(".node", { has: page.getByText(name, { exact: true }) });
  const namesOf = (selector) => async () => (await page.locator(`${selector} b`).allInnerTexts()).sort();
  const highlight = (what) => page.getByLabel("Highlight").selectOption(`Highlight ${what}`);
  await view("Call Graph");
  await equals(namesOf(".node.lit"), ["blur", "convolve", "filter_photos"]);
  const widths = await page
    .locator(".edge")
    .evaluateAll((edges) => edges.map((edge) => +edge.getAttribute("stroke-width")));
  assert.deepEqual(
    widths,
    widths.toSorted((a, b) => a - b),
    "edges are drawn from the cheapest on",
  );
  assert.ok(widths.at(-1) > widths[0] + 1);

  await node("decode").click();
  await highlight("the selection's callers");
  await equals(namesOf(".node.lit"), ["decode", "load_photos", "main"]);
  await highlight("the selection's callees");
  await holds(
    async () =>
      /decode.*inflate.*unpack_colours/.test(await namesOf(".node.lit")()) &&
      !(await node("main").and(page.locator(".lit")).count()),
  );
  await highlight("high self cost");
  await holds(
    async () => /convolve/.test(await namesOf(".node.lit")()) && !/blur/.test(await namesOf(".node.lit")()),
  );

  const before = await pointIn(node("encode"));
  await dragBetween(before, { x: before.x + 70, y: before.y + 20 });
  await eventually(async () => assertNear((await pointIn(node("encode"))).x, before.x + 70, 1));
  const bridges = await page.locator(".edge.bridged").count();
  await node("decode").click({ button: "right" });
  await choose("Hide This Node");
  await node("decode").waitFor({ state: "detached" });
  assert.ok(
    (await page.locator(".edge.bridged").count()) >= bridges + 2,
    "load_photos reaches what decode called",
  );
  await button("Restore the top 20").click();
  await node("decode").waitFor();

  await button("Expert").click();
  await page.getByLabel("Metric", { exact: true }).selectOption("wall");
  await node("main").waitFor();
  await equals(() => page.locator(".node").count(), 20);
  // Which of the twenty has neighbours beyond them differs from run to run.
  let turn = 0;
  await holds(async () => {
    await page
      .locator(".node")
      .nth(turn++ % 20)
      .press("e");
    return (await page.locator(".node").count()) > 20;
  });
});

test("the flame graph is as wide as the cost, zooms, searches and opens the source", async (t) => {
  const tab = await open(t, albums());
  const { page, view, paint, shows, details, button, table } = tab;
  const canvas = page.locator(".flame canvas");
  const [total, ...functions] = albums().report("functions");
  const shareOf = (name) => functions.find((fn) => fn.function === name)["cpu.total"] / total["cpu.total"];
  const width = async () => (await paint(canvas))[BLUE].count / 19 / (await canvas.boundingBox()).width;
  await view("Flame Graph");
  await tab.colour("blur", BLUE);
  const { x, y } = await pointOf(tab, canvas, BLUE);
  assertNear(await width(), shareOf("blur"), 0.04);
  await page.mouse.click(x, y);
  await shows(details, /^\s*blur/);
  await holds(async () => (await width()) > 2 * shareOf("blur"));
  await page.keyboard.press("ArrowDown");
  await shows(details, /^\s*convolve/);
  await button("Zoom out of blur").click();
  await page.getByRole("searchbox").fill("convolve");
  await shows(
    page.getByRole("tabpanel"),
    new RegExp(`Matches: \\S+ ${Math.round(shareOf("convolve") * 100)}%`),
  );
  await page.getByRole("searchbox").fill("");
  await pointOf(tab, canvas, BLUE);
  await page.mouse.dblclick(x, y);
  await shows(table("Source").getByRole("row", { selected: true }), /static void blur/);
});

test("the call tree unfolds from the top down and from the bottom up", async (t) => {
  const { page, view, names, row, button } = await open(t, albums());
  const leading = (count) => async () => (await names("Call tree")).slice(0, count);
  await view("Call Tree");
  await equals(leading(4), ["<Total>", "filter_photos", "blur", "convolve"]);
  await row("Call tree", "filter_photos").click();
  await page.keyboard.press("ArrowLeft");
  await equals(leading(3), ["<Total>", "filter_photos", "main"]);
  await page.getByRole("searchbox").fill("inflate");
  await equals(leading(9), ["<Total>", "main", "load_photos", "decode", "inflate"]);
  await page.getByRole("searchbox").fill("");

  await button("Bottom-up").click();
  await equals(leading(2), ["<Total>", "convolve"]);
  await button("Expand", row("Call tree", "convolve")).click();
  await row("Call tree", "blur").click();
  await page.keyboard.press("ArrowRight");
  await equals(leading(5), ["<Total>", "convolve", "blur", "filter_photos", "sharpen"]);
});

test("lines lead to the annotated source, and that to the instructions of a line", async (t) => {
  const { view, table, shows, text } = await open(t, albums());
  await view("Lines");
  const hottest = table("Lines").locator(".rows .row").nth(1);
  await shows(hottest, new RegExp(`convolve\\s+albums.c:${lineWith("// convolving")}`));
  const [share] = (await text(hottest)).match(/\d+%/);
  await hottest.dblclick();
  await shows(
    table("Source").getByRole("row", { selected: true }),
    new RegExp(`${share}[\\s\\S]*// convolving`),
  );
  await shows(table("Disassembly"), /convolve in albums/);
  await shows(table("Disassembly").locator(".marked"), /%[\s\S]*movzx/);
});

test("after a rebuild the recorded source still shows, and no other binary's code does", async (t) => {
  const changed = workspace();
  changed.record("clock", "./albums");
  fs.writeFileSync(join(changed.root, "albums.c"), "int main(void) {}\n");
  changed.run("cc", "-g", "-Wl,--build-id", "albums.c", "-o", "albums");
  const { view, table, shows } = await open(t, changed);
  await view("Source");
  await shows(table("Source").getByRole("row", { selected: true }), /\/\/ convolving/);
  await shows(table("Disassembly"), /albums was rebuilt since; record again/);
});

test("groups give I/O by file, waits by lock and allocations by size", async (t) => {
  const { page, view, row, shows } = await open(t, albums());
  await view("Groups");
  await shows(row("Groups", "/dev/zero"), /^6\.3 MB\s+100%/);
  await page.getByLabel("Group by").selectOption("locks by lock");
  await shows(row("Groups", "catalogue_lock"), /^\d+\s+\d+%/);
  await page.getByLabel("Group by").selectOption("heap by size");
  await shows(row("Groups", "262 kB"), /^24\s/);
});
