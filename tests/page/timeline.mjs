// The timeline: its lanes, zooming, events and colours.

import assert from "node:assert/strict";
import fs from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { eventually } from "../editors/project.mjs";
import { albums, assertNear, BLUE, equals, holds, lineWith, open, pointOf, RED } from "./browser.mjs";

const CLOCK = /^clock of albums/;
const IO = /^io of albums/;

test("each instrument has a picture, and the clock a named lane for each thread", async (t) => {
  const { lane, laneNames, paint, settled, page, shows } = await open(t, albums());
  const clocks = async () => (await laneNames()).filter((name) => name.startsWith("clock")).sort();
  await equals(
    clocks,
    ["albums", "worker-1", "worker-2", "worker-3"].map((name) => `clock of ${name}`),
  );
  const { tid, pid } = albums()
    .report("threads")
    .find(({ name }) => name === "worker-2");
  const tooltip = await lane(/^clock of worker-2/)
    .locator(".title")
    .getAttribute("title");
  assert.match(tooltip, new RegExp(`^Thread worker-2 \\(${tid}\\) of albums \\(${pid}\\)`));
  await settled();
  for (const name of [CLOCK, /^waits of albums/, IO, /^heap/, /^locks of worker/]) {
    assert.notDeepEqual(await paint(lane(name).locator("canvas")), {}, `${name} is blank`);
  }
  const peak = albums().report("overview").metrics["peak-bytes"];
  assertNear(Number.parseFloat(await lane(/^heap/).locator(".scale").innerText()) * 1e6, peak, 0.5e6);
  const { at } = (await paint(lane(/^waits of albums/).locator("canvas")))["#ee9579"];
  await page.mouse.move(at.x, at.y);
  await shows(page.getByRole("tooltip"), /lock/);
});

test("dragging, the wheel and keys zoom and pan, and Fit shows all the data again", async (t) => {
  const { page, lane, dragBetween, pointIn, visible, button } = await open(t, albums());
  const { duration } = albums().report("overview");
  const isShowing = (from, to) =>
    eventually(async () => {
      const shown = await visible();
      assertNear(shown[0] / duration, from, 0.012);
      assertNear(shown[1] / duration, to, 0.012);
    });
  const plot = lane(CLOCK).locator(".plot");
  await isShowing(0, 1);
  await dragBetween(await pointIn(plot, 0.2), await pointIn(plot, 0.6));
  await isShowing(0.2, 0.6);
  await page.keyboard.press("d");
  await isShowing(0.25, 0.65);
  await page.keyboard.press("w");
  await isShowing(0.325, 0.575);
  await page.keyboard.press("s");
  await page.keyboard.press("a");
  await isShowing(0.2, 0.6);
  await page.mouse.wheel((await plot.boundingBox()).width / 4, 0);
  await isShowing(0.3, 0.7);
  await button("Fit all the data").click();
  await isShowing(0, 1);

  const middle = await pointIn(plot);
  await page.mouse.move(middle.x, middle.y);
  await page.keyboard.down("Control");
  await page.mouse.wheel(0, -174);
  await isShowing(0.25, 0.75);
});

test("lanes move, collapse and resize, and the next start remembers that and the colours", async (t) => {
  const first = await open(t, albums());
  const { page, lane, laneNames, dragBetween, pointIn, button } = first;
  const heightOf = async (tab, name) => (await tab.lane(name).boundingBox()).height;
  await dragBetween(await pointIn(lane(IO).locator(".title")), await pointIn(lane(/^heap/), 0.05, 0.1));
  await equals(async () => (await laneNames()).slice(0, 3), ["io of albums", "heap", "clock of albums"]);
  await lane(CLOCK).locator(".title").press("Alt+ArrowUp");
  await button("Collapse", lane(/^heap/)).click();
  const [divider, before] = [await pointIn(lane(CLOCK).getByRole("separator")), await heightOf(first, CLOCK)];
  await dragBetween(divider, { ...divider, y: divider.y + 60 });
  await first.colour("main", BLUE);
  await holds(() => fs.readFileSync(join(first.server.state, "dlight/page.json"), "utf8").includes(BLUE));
  await page.close();

  const next = await open(t, albums(), { state: first.server.state });
  await equals(async () => (await next.laneNames()).slice(0, 3), ["io of albums", "clock of albums", "heap"]);
  assert.equal(await heightOf(next, CLOCK), before + 60);
  assert.equal(await heightOf(next, /^heap/), 20);
  await pointOf(next, next.lane(CLOCK).locator("canvas"), BLUE);
  await next.button("Expand", next.lane(/^heap/)).click();
  await holds(async () => (await heightOf(next, /^heap/)) > 20);
});

test("a lane's icon opens the dlet that it was recorded with", async (t) => {
  const { page, lane, button, shows } = await open(t, albums());
  await button("Show the code of io", lane(IO)).click();
  await shows(page.getByRole("dialog"), /source = "io-calls"[\s\S]*color-by = "path"/);
});

test("a click shows an event, Previous and Next follow its lane, and Up and Down go to the nearest of the next", async (t) => {
  const tab = await open(t, albums());
  const { page, lane, details, fact, shows, button, text } = tab;
  const events = albums().report("events");
  const writes = events.filter(({ kind, operation }) => kind === "io" && operation === "write");
  const shownTime = async () => Number.parseFloat(await text(fact("time"))) * 1e9;
  const isAt = ({ time }) => eventually(async () => assertNear(await shownTime(), time, 1000));

  await tab.colour("album.bin", RED, "Containing");
  const { x, y } = await pointOf(tab, lane(IO).locator("canvas"), RED);
  await page.mouse.click(x, y);
  await shows(details, /operation\s+write\s+path\s+\S+album\.bin[\s\S]*written\s+262,144 B/);
  await shows(
    details.getByLabel("Stack"),
    new RegExp(`save_album\\s+albums.c:${lineWith("// writing")}\\s+main`),
  );
  const time = await shownTime();
  const index = writes.findIndex((write) => Math.abs(write.time - time) <= 1000);
  await button("Next event").click();
  await isAt(writes[index + 1]);
  await button("Previous event").click();
  await button("Previous event").click();
  await isAt(writes[index - 1]);
  await page.getByRole("application", { name: "Lanes" }).press("ArrowRight");
  await isAt(writes[index]);

  await button("Up a lane").click();
  await shows(details.getByRole("heading").first(), /^waits/);
  const states = events.filter(({ kind, tid }) => kind === "waits" && tid === writes[0].tid);
  await isAt(states.findLast((state) => state.time <= writes[index].time));
  await button("Up a lane").click();
  await shows(details.getByRole("heading").first(), /^clock/);
  await button("Down a lane").click();
  await shows(details.getByRole("heading").first(), /^waits/);
});

test("without an editor, a double click on a frame shows its line in the page's source view", async (t) => {
  const tab = await open(t, albums());
  const { page, lane, details, table, shows } = tab;
  const selected = table("Source").getByRole("row", { selected: true });
  await tab.colour("inflate", BLUE);
  const { x, y } = await pointOf(tab, lane(CLOCK).locator("canvas"), BLUE);
  await page.mouse.dblclick(x, y);
  await shows(selected, /inflating|FOR_MS\(7\)/);
  await details.getByRole("button", { name: /decode/ }).dblclick();
  await shows(selected, /the call of inflate/);
});

test("a search leaves only the matching frames in full colour", async (t) => {
  const tab = await open(t, albums());
  const canvas = tab.lane(CLOCK).locator("canvas");
  await tab.colour("inflate", BLUE);
  await tab.colour("encode", RED);
  await pointOf(tab, canvas, RED);
  await tab.page.getByRole("searchbox").fill("INFL");
  await equals(async () => (await tab.paint(canvas))[RED], undefined);
  await pointOf(tab, canvas, BLUE);
});

test("colours are set for all, then for exact names, prefixes, substrings and patterns", async (t) => {
  const tab = await open(t, albums());
  const { page, lane, button, paint, choose, shows } = tab;
  const clock = lane(CLOCK).locator("canvas");
  const area = async (canvas, colour) => (await paint(canvas))[colour]?.count ?? 0;
  await lane(CLOCK).locator(".plot").click({ button: "right" });
  await choose("Colours…");
  await button("#e4e6ea").click();
  await button("Set for all").click();
  await page.keyboard.press("Escape");
  await holds(async () => (await area(clock, "#e4e6ea")) > 1000 && !(await area(clock, "#7fb0e0")));
  assert.equal(await area(lane(IO).locator("canvas"), "#e4e6ea"), 0, "it was set for the clock's lanes only");

  await tab.colour("flat", RED);
  const rules = [
    ["inflate", BLUE, "Exactly"],
    ["unpack_", "#117755", "Starting with"],
    ["ad_phot", "#6b3fa0", "Containing"],
    ["^(en|de)code$", "#9aa0a8", "Matching the pattern"],
  ];
  for (const [name, colour, match] of rules) {
    await tab.colour(name, colour, match);
    const { x, y } = await pointOf(tab, clock, colour);
    await page.mouse.move(x, y);
    await shows(page.getByRole("tooltip"), new RegExp(name.replace("^", "").replace("$", "")));
  }
  assert.equal(await area(clock, RED), 0, "no function is named exactly `flat`");

  await button("Colours").click();
  await page.getByLabel("Match").selectOption("Matching the pattern");
  await page.getByLabel("Name", { exact: true }).fill("(");
  await page.keyboard.press("Enter");
  await shows(page.getByRole("alert"), /Invalid regular expression/);
  await button("Remove this rule").nth(2).click();
  await equals(() => area(clock, BLUE), 0);
});
