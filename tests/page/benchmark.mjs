// Measures the page on large experiments, and prints a Markdown table. docs/page.md says how to run it.

import { execFileSync } from "node:child_process";
import fs from "node:fs";
import { dirname, join } from "node:path";
import { dlight } from "../editors/project.mjs";
import { closeAll, serve, visit, workspace } from "./browser.mjs";

const VIEWS = [
  "Overview",
  "Functions",
  "Function Detail",
  "Flame Graph",
  "Call Tree",
  "Call Graph",
  "Lines",
  "Source",
  "Threads",
  "Groups",
];
const ROUNDS = 3;
const FRAMES = 240;

const here = workspace();
const synthetic =
  (...sizes) =>
  (file) =>
    execFileSync(join(dirname(dlight), "examples/scale"), [file, ...sizes], { stdio: "ignore" });
const EXPERIMENTS = {
  "100,000 samples, 16 threads": synthetic("100000", "1000", "16"),
  "10M samples, 16 threads": synthetic("10000000", "100000", "16"),
  "10M samples, 1,000 threads": synthetic("10000000", "100000", "1000"),
  "10M traced events, 1,000 threads"(file) {
    here.run("cc", "-O1", "-g", "-pthread", join(import.meta.dirname, "project/crowd.c"), "-o", "crowd");
    here.run(dlight, "record", "-q", "-o", file, "-i", "clock,waits,io,heap", "--", "./crowd");
  },
};

try {
  const chosen = Object.entries(EXPERIMENTS).filter(([name]) => name.includes(process.argv[2] ?? ""));
  const columns = [];
  for (const [, make] of chosen) {
    const file = join(here.root, `${columns.length}.dlight`);
    make(file);
    columns.push(await measure(file));
  }
  const line = (cells) => console.log(`| ${cells.join(" | ")} |`);
  const round = (number) => number.toFixed(number < 10 ? 1 : 0);
  const cell = (figure) =>
    figure.wall === undefined ? round(figure) : `${round(figure.wall)} (${round(figure.cpu)})`;
  line(["", ...chosen.map(([name]) => name)]);
  line(["---", ...columns.map(() => "--:")]);
  for (const name of Object.keys(columns[0])) line([name, ...columns.map((column) => cell(column[name]))]);
} finally {
  await closeAll();
}

/** Times are milliseconds: `wall` as the page waited, and `cpu` as the server worked, whatever else ran. */
async function measure(file) {
  const began = performance.now();
  const server = await serve(here.root, { file: [file] });
  const tasks = `/proc/${server.pid}/task`;
  const worked = () =>
    fs
      .readdirSync(tasks)
      .reduce(
        (sum, task) => sum + Number.parseInt(fs.readFileSync(`${tasks}/${task}/schedstat`), 10) / 1e6,
        0,
      );
  const opening = { wall: performance.now() - began, cpu: worked() };
  const figures = { "Opening the file, ms": opening };
  const context = { viewport: { width: 1920, height: 1080 } };
  const tab = await visit(server.url, { context, prepare: (page) => page.addInitScript(timeTheSocket) });
  const { page, view, button, lane, settled, dragBetween, pointIn, ruler } = tab;
  await page.locator(".lane canvas").first().waitFor();
  await settled();
  figures["First picture of the lanes, ms"] = {
    wall: await page.evaluate(() => waited.longest),
    cpu: worked() - opening.cpu,
  };

  /** The longest time for which the page had a request unanswered, without a break. */
  const answered = async (action) => {
    await page.evaluate(() => Object.assign(waited, { longest: 0 }));
    const before = worked();
    await action();
    await page.waitForTimeout(150);
    await settled();
    await page.waitForFunction(() => waited.open === 0);
    return { wall: await page.evaluate(() => waited.longest), cpu: worked() - before };
  };
  const median = async (action, prepare) => {
    const times = [];
    for (let round = 0; round < ROUNDS; round++) {
      if (prepare) await answered(prepare);
      times.push(await answered(action));
    }
    return ranked(times, ROUNDS >> 1);
  };

  const lanes = page.getByRole("application", { name: "Lanes" });
  const zooms = [];
  for (let step = 0; step < 15; step++) zooms.push(await answered(() => lanes.press("w")));
  figures["Zoom, median of 15 steps, ms"] = ranked(zooms, 7);
  figures["Zoom, slowest step, ms"] = ranked(zooms, -1);
  figures["Fit all the data, ms"] = await median(
    () => lanes.press("f"),
    () => lanes.press("w"),
  );
  figures["Scroll to other lanes, ms"] = await median(() =>
    lanes.evaluate((box) => box.scrollBy(0, box.scrollHeight / 8)),
  );
  await lanes.evaluate((box) => box.scrollTo(0, 0));

  // Choosing the metric makes the server forget its tables, so that each view is timed as at first sight.
  const forget = async () => {
    await view("Function Detail");
    await page.getByLabel("Metric", { exact: true }).dispatchEvent("change");
  };
  for (const name of VIEWS) {
    const prepare = name === "Function Detail" ? () => forget().then(() => view("Lines")) : forget;
    figures[`${name}, ms`] = await median(() => view(name), prepare);
  }
  await view("Functions");
  const clear = () => lanes.press("Escape");
  figures["Select a tenth of the time, ms"] = await median(
    async () => dragBetween(await pointIn(ruler, 0.4), await pointIn(ruler, 0.5)),
    clear,
  );
  figures["Select a thread, ms"] = await median(
    () =>
      lane(/^clock of/)
        .locator(".title")
        .click(),
    clear,
  );
  await answered(clear);

  for (let step = 0; step < 4; step++) await lanes.press("w");
  await settled();
  const session = await page.context().newCDPSession(page);
  await session.send("Performance.enable", { timeDomain: "threadTicks" });
  const metric = async (wanted) =>
    (await session.send("Performance.getMetrics")).metrics.find(({ name }) => name === wanted).value;
  const before = await metric("ScriptDuration");
  await lanes.evaluate(async (box, frames) => {
    for (let frame = 0; frame < frames; frame++) {
      box.dispatchEvent(new WheelEvent("wheel", { deltaX: frame < frames / 2 ? 12 : -12, cancelable: true }));
      await new Promise(requestAnimationFrame);
    }
  }, FRAMES);
  figures["Script for each frame of a pan, mean, ms"] =
    (((await metric("ScriptDuration")) - before) * 1000) / FRAMES;
  await button("Fit all the data").click();
  await settled();
  await session.send("HeapProfiler.collectGarbage");
  figures["The page's heap afterwards, MB"] = (await metric("JSHeapUsedSize")) / 1e6;
  figures["The server's memory, MB"] =
    fs.readFileSync(`/proc/${server.pid}/status`, "utf8").match(/VmRSS:\s+(\d+)/)[1] / 1e3;
  await page.context().close();
  await server.stop();
  return figures;
}

function ranked(times, rank) {
  const [wall, cpu] = ["wall", "cpu"].map((kind) =>
    times
      .map((time) => time[kind])
      .sort((a, b) => a - b)
      .at(rank),
  );
  return { wall, cpu };
}

/** Runs in the page. */
function timeTheSocket() {
  const waited = { open: 0, since: 0, longest: 0 };
  globalThis.waited = waited;
  globalThis.WebSocket = class extends WebSocket {
    constructor(url) {
      super(url);
      this.addEventListener("message", ({ data, timeStamp }) => {
        if (data.startsWith('{"id"') && --waited.open === 0)
          waited.longest = Math.max(waited.longest, timeStamp - waited.since);
      });
    }
    send(message) {
      if (waited.open++ === 0) waited.since = performance.now();
      super.send(message);
    }
  };
}
