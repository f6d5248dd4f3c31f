// Stepping through an experiment.

import assert from "node:assert/strict";
import fs from "node:fs";
import { join } from "node:path";
import { launchChromium } from "../editors/chromium.mjs";
import { dlight, eventually } from "../editors/project.mjs";
import { Client, test } from "./client.mjs";
import { lineOf, openEditor, workspace } from "./workspace.mjs";

/** At the first event of a recording of `app writes`. */
async function replay(t, { instruments = "io", before, configuration, introduction } = {}) {
  const space = workspace(t);
  space.run(dlight, "record", "-q", "-i", instruments, "--", "./app", "writes");
  before?.(space);
  const client = await Client.open(space, { introduction });
  await client.begin({ experiment: ".dlight/app.1.dlight", ...configuration });
  const event = ({ frames }) => client.variables(frames[0], "Event");
  const bytesAfter = async (request) => Number((await event(await client.move(request))).bytes);
  return { space, client, event, bytesAfter, entry: await client.stop() };
}

test("Step Into visits every event in the report's order, and stays at the last", async (t) => {
  const { space, client, event, entry } = await replay(t, { instruments: "clock,waits,io,heap" });
  assert.equal(client.capabilities.supportsStepBack, true);
  assert.equal(entry.reason, "entry");
  let stop = entry;
  for (const { kind, time, tid, stack } of space.report("events", "--mode", "expert")) {
    const shown = await event(stop);
    assert.deepEqual([shown.kind, shown.tid], [kind, `${tid}`]);
    assert.ok(Math.abs(Number.parseFloat(shown.time) * 1e9 - time) <= 1000);
    assert.equal(
      stop.frames
        .map(({ name }) => name)
        .reverse()
        .join(";"),
      stack,
    );
    stop = await client.move("stepIn");
  }
  assert.equal(stop.reason, "end");
  await client.leave();
});

test("Step and Step Back keep to a thread, and Step Out leaves the function", async (t) => {
  const { client, bytesAfter } = await replay(t);
  const moves = ["next", "next", "stepBack", "next", "next", "next", "next", "stepBack", "stepIn"];
  const sizes = [];
  for (const move of moves) sizes.push(await bytesAfter(move));
  assert.deepEqual(sizes, [100, 5000, 100, 5000, 200, 9000, 1, 9000, 7]);

  const { threads } = (await client.threadsRequest()).body;
  assert.equal(threads.length, 2);
  const other = threads.find(({ id }) => id !== client.threadId);
  assert.equal((await client.variables((await client.frames(other.id))[0], "Event")).bytes, "9000");
  await client.move("reverseContinue");
  await client.move("next");
  assert.equal(await bytesAfter("stepOut"), 1);
});

test("frames have their lines, inlined ones too, and variables have fields and costs", async (t) => {
  const { space, client, event } = await replay(t);
  const stop = await client.move("next");
  const own = stop.frames.filter(({ source }) => source?.path === space.source);
  const expected = [
    ["put", lineOf("put")],
    ["save", lineOf("save")],
    ["writes", lineOf("saving")],
  ];
  assert.deepEqual(
    own.slice(0, 3).map(({ name, line }) => [name, line]),
    expected,
  );
  assert.deepEqual([stop.frames[0].presentationHint, own[0].presentationHint], ["subtle", undefined]);
  const { operation, path, written } = await event(stop);
  assert.deepEqual([operation, path, written], ["write", "/dev/null", "100"]);
  assert.match(
    (await client.variables(own[1], "Costs of this line"))["write-bytes"],
    /^99% 14 kB total, 0% 0 self/,
  );
  assert.match((await client.variables(own[2], "Costs of this function"))["io-calls"], /^86% 6 total/);
  assert.equal(await client.type("bytes * 2 + 1KiB"), "1224");
  assert.equal(await client.type("path ~ '/dev/*' ? 'device' : path"), "device");
  const page = (await client.stackTraceRequest({ threadId: stop.threadId, startFrame: 1, levels: 2 })).body;
  assert.deepEqual(page, { stackFrames: stop.frames.slice(1, 3), totalFrames: stop.frames.length });
});

test("Continue and Reverse Continue run to the events that pass a breakpoint and its condition", async (t) => {
  const { client, bytesAfter } = await replay(t, { instruments: "clock,waits,io" });
  const [large] = await client.breakAt({ line: lineOf("save"), condition: "bytes > 4096" });
  assert.equal(large.verified, true);
  const { reason, hitBreakpointIds } = await client.move("continue");
  assert.deepEqual([reason, hitBreakpointIds], ["breakpoint", [large.id]]);
  assert.equal(await bytesAfter("continue"), 9000);
  assert.equal((await client.move("continue")).reason, "end");
  assert.deepEqual([await bytesAfter("reverseContinue"), await bytesAfter("reverseContinue")], [9000, 5000]);
  assert.equal((await client.move("reverseContinue")).reason, "entry");

  await client.breakAt();
  await client.setFunctionBreakpointsRequest({
    breakpoints: [{ name: "helper", condition: "kind == 'io'" }],
  });
  assert.equal(await bytesAfter("continue"), 7);
});

test("a breakpoint that can never be reached says why", async (t) => {
  const { client } = await replay(t);
  const conditions = ["byts > 1", "bytes", "bytes >"].map((condition) => ({
    line: lineOf("put"),
    condition,
  }));
  const answers = await client.breakAt("never", { line: -4 }, ...conditions);
  const reasons = [
    /No recorded event/,
    /not in the file/,
    /did you mean `bytes`/,
    /true or false/,
    /expected/,
  ];
  for (const [index, reason] of reasons.entries()) {
    assert.equal(answers[index].verified, false);
    assert.match(answers[index].message, reason);
  }
});

test("lines follow an edit, and are counted as the client counts them", async (t) => {
  const before = ({ source }) => fs.writeFileSync(source, `\n\n\n${fs.readFileSync(source)}`);
  const { client } = await replay(t, { before, introduction: { linesStartAt1: false } });
  await client.breakAt({ line: lineOf("helper") + 2 });
  const { frames } = await client.move("continue");
  assert.equal(frames.find(({ name }) => name === "helper").line, lineOf("helper") + 2);
});

test("a file that is gone opens from its recorded text, and takes breakpoints there", async (t) => {
  const { client, bytesAfter, entry } = await replay(t, { before: ({ source }) => fs.rmSync(source) });
  const { source } = entry.frames.find(({ name }) => name === "writes");
  const { content } = (await client.sourceRequest({ source, sourceReference: source.sourceReference })).body;
  assert.equal(content, fs.readFileSync(join(import.meta.dirname, "project/app.c"), "utf8"));
  await client.setBreakpointsRequest({ source, breakpoints: [{ line: lineOf("last") }] });
  assert.equal(await bytesAfter("continue"), 1);
});

test("the newest experiment replays with the chosen instruments and mode", async (t) => {
  const configuration = { experiment: "", instruments: ["io"], mode: "user" };
  const { client, entry, event } = await replay(t, { instruments: "waits,heap,io", configuration });
  assert.equal((await event(entry)).operation, "open");
  assert.equal(entry.frames.at(-1).name, "main");
  assert.equal((await event(await client.move("continue"))).bytes, "1");
});

test("the page's selected event and the debugger follow each other", async (t) => {
  const { space, client, event } = await replay(t);
  const editor = await openEditor(space);
  const { url } = await editor.ask("workspace/executeCommand", {
    command: "dlight.view",
    arguments: [{ open: false }],
  });
  const browser = await launchChromium(process.env);
  t.after(() => browser.close());
  const page = await browser.newPage();
  await page.goto(url);
  const details = page.getByRole("complementary", { name: "Details" });
  const shows = (pattern) => eventually(async () => assert.match(await details.innerText(), pattern));
  await shows(/operation\s+open/);
  await client.move("next");
  await shows(/written\s+100 B/);

  await page.getByRole("button", { name: "Next event" }).click();
  const stop = await client.stop();
  assert.deepEqual([stop.reason, stop.preserveFocusHint, (await event(stop)).bytes], ["goto", true, "5000"]);
  await client.move("stepBack");
  await shows(/written\s+100 B/);
});
