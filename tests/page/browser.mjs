// One Chromium for the whole suite, and for each test a `dlight view` with a page on it.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import { join } from "node:path";
import { launchChromium } from "../editors/chromium.mjs";
import { createProject, dlight, eventually } from "../editors/project.mjs";

export const project = createProject();
const source = fs.readFileSync(join(import.meta.dirname, "project/albums.c"), "utf8");
let browser;

/** The number, from 1, of the line of albums.c that holds this text. */
export const lineWith = (text) => source.split("\n").findIndex((line) => line.includes(text)) + 1;

export async function closeAll() {
  await (await browser)?.close();
  await project.remove();
}

/** A workspace of its own, with albums.c built in it. */
export function workspace() {
  const root = fs.mkdtempSync(join(project.scratch, "workspace-"));
  fs.writeFileSync(join(root, "dlight.toml"), "");
  fs.writeFileSync(join(root, "albums.c"), source);
  const run = (program, ...words) =>
    execFileSync(program, words, {
      cwd: root,
      env: project.env,
      encoding: "utf8",
      maxBuffer: 1 << 28,
      stdio: "pipe",
    });
  run("cc", "-O0", "-g", "-pthread", "-Wl,--build-id", "albums.c", "-o", "albums");
  return {
    root,
    run,
    record: (instruments, ...command) => run(dlight, "record", "-q", "-i", instruments, "--", ...command),
    report: (view, ...flags) => JSON.parse(run(dlight, "report", view, "--format", "json", ...flags)),
    experiments: () => fs.readdirSync(join(root, ".dlight")).filter((name) => name.endsWith(".dlight")),
  };
}

let recorded;

/** The recording that most tests only look at. */
export function albums() {
  if (!recorded) {
    recorded = workspace();
    recorded.record("clock,waits,io,heap,locks", "./albums");
  }
  return recorded;
}

/** `state` is the folder that the layout is remembered in. */
export async function serve(
  root,
  { file = [], state = fs.mkdtempSync(join(project.scratch, "state-")) } = {},
) {
  const env = { ...project.env, XDG_STATE_HOME: state };
  const server = spawn(dlight, ["view", "--no-open", ...file], {
    cwd: root,
    env,
    stdio: ["ignore", "pipe", "ignore"],
  });
  const ended = once(server, "exit");
  const [printed] = await Promise.race([once(server.stdout, "data"), ended]);
  assert.match(`${printed}`, /^http:\/\/127\.0\.0\.1:\d+\/[0-9a-f]{32}\n$/);
  const stop = () => {
    server.kill();
    return ended;
  };
  return { url: `${printed}`.trim(), state, pid: server.pid, stop };
}

/** Opens the page for the length of a test, which fails on any error in the page. */
export async function open(test, { root }, options = {}) {
  const server = await serve(root, options);
  const tab = await visit(server.url, options);
  test.after(async () => {
    await tab.page.context().close();
    await server.stop();
    assert.deepEqual(tab.errors, []);
  });
  return { ...tab, server };
}

export async function visit(url, { prepare, context: settings } = {}) {
  browser ??= launchChromium(project.env);
  const permissions = ["clipboard-read", "clipboard-write"];
  const context = await (await browser).newContext({
    viewport: { width: 1400, height: 1200 },
    permissions,
    ...settings,
  });
  const page = await context.newPage();
  page.setDefaultTimeout(Number(process.env.DLIGHT_TEST_PATIENCE ?? 60) * 1000);
  const errors = [];
  page.on("pageerror", (error) => errors.push(error.stack));
  page.on("console", (message) => /Content Security/.test(message.text()) && errors.push(message.text()));
  await prepare?.(page);
  await page.goto(url);
  await page.getByLabel("Timeline", { exact: true }).waitFor();
  return { errors, ...driver(page) };
}

function driver(page) {
  const button = (name, within = page) =>
    within.getByRole("button", { name, exact: typeof name === "string" });
  const text = async (locator) => (await locator.allInnerTexts()).join("\n");
  const shows = (locator, pattern) => eventually(async () => assert.match(await text(locator), pattern));
  const settled = () =>
    eventually(async () => assert.equal(await page.locator('[aria-busy="true"]').count(), 0));
  const lane = (name) => page.getByRole("listitem", { name }).first();
  const table = (name) => page.getByRole("treegrid", { name, exact: true });
  const ruler = page.locator(".ruler");
  const details = page.getByRole("complementary", { name: "Details" });
  const dragBetween = async (from, to) => {
    await page.mouse.move(from.x, from.y);
    await page.mouse.down();
    await page.mouse.move(to.x, to.y, { steps: 3 });
    await page.mouse.up();
  };
  /** The point at these parts of an element's width and height. */
  const pointIn = async (locator, across = 0.5, down = 0.5) => {
    const { x, y, width, height } = await locator.boundingBox();
    return { x: x + width * across, y: y + height * down };
  };
  return {
    page,
    button,
    text,
    shows,
    settled,
    lane,
    table,
    ruler,
    details,
    dragBetween,
    pointIn,
    filters: page.getByLabel("Active filters"),
    view: (name) => page.getByRole("tab", { name, exact: true }).click(),
    choose: (name) => page.getByRole("menuitem", { name }).click(),
    row: (tableName, name) =>
      table(tableName)
        .getByRole("row")
        .filter({ has: page.getByRole("gridcell").getByText(name, { exact: true }) })
        .first(),
    /** The first column of text of the rows in view. */
    names: (name) => table(name).locator(".rows .name").allInnerTexts(),
    laneNames: () =>
      page.locator(".lane").evaluateAll((lanes) => lanes.map((each) => each.ariaLabel.replace(/ \d+$/, ""))),
    fact: (name) => details.locator("dl div", { has: page.getByText(name, { exact: true }) }).locator("dd"),
    clipboard: () => page.evaluate(() => navigator.clipboard.readText()),
    /** Nanoseconds, to a hundredth of their distance. */
    async visible() {
      const moments = (await ruler.getAttribute("aria-label")).split(" – ");
      const units = { "": 1, ns: 1, µs: 1e3, ms: 1e6, s: 1e9 };
      return moments.map((moment) => Number.parseFloat(moment) * units[moment.replace(/[\d.]+/, "")]);
    },
    /** How many pixels of a canvas have each colour, and where the middle one of each is on the page. */
    paint: (canvas) =>
      canvas.evaluate((element) => {
        const { width, height } = element;
        const { data } = element.getContext("2d").getImageData(0, 0, width, height);
        const [box, pixels] = [element.getBoundingClientRect(), {}];
        for (let x = 0; x < width; x++)
          for (let y = 0; y < height; y++) {
            const at = (y * width + x) * 4;
            if (data[at + 3] < 255) continue;
            const colour = `#${((data[at] << 16) | (data[at + 1] << 8) | data[at + 2]).toString(16).padStart(6, "0")}`;
            pixels[colour] ??= [];
            pixels[colour].push({ x: box.x + x + 0.5, y: box.y + y + 0.5 });
          }
        // Part of a canvas may be scrolled away, or lie under a divider.
        const isOpen = ({ x, y }) => element.parentElement.contains(document.elementFromPoint(x, y));
        const middle = (all, half = all.length >> 1) =>
          all.slice(half).find(isOpen) ?? all.slice(0, half).findLast(isOpen);
        const summary = ([colour, all]) => [colour, { count: all.length, at: middle(all) }];
        return Object.fromEntries(Object.entries(pixels).map(summary));
      }),
    /** Gives these names a colour of their own, by which a test can find them on a canvas. */
    async colour(name, colour, match = "Exactly") {
      await button("Colours").click();
      await button(colour).click();
      await page.getByLabel("Match").selectOption(match);
      await page.getByLabel("Name", { exact: true }).fill(name);
      await page.keyboard.press("Enter");
      await page.keyboard.press("Escape");
    },
    async addFilter(kind, value) {
      await button("Filter").click();
      await page.getByLabel("Kind of filter").selectOption(kind);
      await page.getByRole("textbox", { name: "Filter" }).fill(value);
      await page.keyboard.press("Enter");
    },
  };
}

export const BLUE = "#1f4e8c";
export const RED = "#b3261e";

export const equals = (actual, expected) =>
  eventually(async () => assert.deepEqual(await actual(), expected));
export const holds = (check) => eventually(async () => assert.ok(await check(), `${check}`));

export function assertNear(actual, expected, slack) {
  assert.ok(Math.abs(actual - expected) <= slack, `${actual} is not within ${slack} of ${expected}`);
}

/** A point of the canvas that has this colour, once there is one. */
export const pointOf = ({ paint }, canvas, colour) =>
  eventually(async () => (await paint(canvas))[colour]?.at ?? assert.fail(`nothing is ${colour}`));
