// Between breakpoints, in front of gdb and lldb-dap.

import assert from "node:assert/strict";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { eventually } from "../editors/project.mjs";
import { Client, test } from "./client.mjs";
import { lineOf, openEditor, workspace } from "./workspace.mjs";

const debuggers = { gdb: ["gdb", "-nx", "-i", "dap"], lldb: ["lldb-dap-19"] };

async function debug(t, name, what, breakpoints, { isUnprivileged, ...configuration } = {}) {
  const space = workspace(t);
  space.buildPlugin();
  const client = await Client.open(space, { command: isUnprivileged ? space.unprivileged() : undefined });
  await client.begin(
    { debugger: debuggers[name], program: space.app, args: [what], ...configuration },
    breakpoints,
  );
  return { space, client };
}

function assertAt({ reason, frames }, why, line) {
  assert.deepEqual([reason, frames[0].line], [why, line]);
}

async function finish({ space, client }) {
  await client.continueRequest({ threadId: client.threadId });
  assert.equal((await client.next("exited")).exitCode, 3);
  await client.next("terminated");
  assert.equal(space.report("overview").complete, true);
  await client.leave();
}

for (const name of Object.keys(debuggers)) {
  for (const isUnprivileged of [false, true]) {
    const who = isUnprivileged ? `${name}, without privileges or perf events` : name;
    test(`${who}: a stretch holds only its own work, and no time spent stopped`, async (t) => {
      const instruments = ["clock", "waits", "io"];
      const { space, client } = await debug(t, name, "stages", ["one", "two", "three"], {
        isUnprivileged,
        instruments,
      });
      assertAt(await client.stop(), "breakpoint", lineOf("one"));
      // The time that has to be left out.
      await sleep(500);
      const start = process.hrtime.bigint();
      assertAt(await client.move("continue"), "breakpoint", lineOf("two"));
      const elapsed = Number(process.hrtime.bigint() - start);
      await sleep(500);
      assertAt(await client.move("continue"), "breakpoint", lineOf("three"));
      await finish({ space, client });

      const stages = { first: 300e6, second: 200e6, plugged: 100e6, third: 100e6 };
      for (const [index, [stage, truth]] of Object.entries(stages).entries()) {
        const totals = space.totals("cpu", "--snapshot", `${index + 1}`);
        assert.deepEqual(
          Object.keys(stages).filter((each) => each in totals),
          [stage],
        );
        // The total is the kernel's account, and the program spins until its own clock has moved that far.
        assert.ok(
          totals["<Total>"] > truth - 1e6 && totals["<Total>"] < truth + 90e6,
          JSON.stringify(totals),
        );
      }
      const threads = space.report("threads", "--snapshot", "2");
      assert.equal(threads.length, 2);
      for (const thread of threads)
        assert.ok(thread["wall.total"] >= 199e6 && thread["wall.total"] <= elapsed);
      assert.ok(space.totals("io-time", "--snapshot", "2").waiter <= elapsed);
      assert.equal(space.totals("read-bytes", "--snapshot", "3").waiter, 5);
      assert.deepEqual(
        space.report("processes").map((process) => process.name),
        ["app"],
      );
      assert.match(space.report("overview").command, /app'? stages$/);
      await space.nothingIsLeft();
    });
  }

  test(`${name}: the editor shows the figures on the stopped line, and the hints of that stretch`, async (t) => {
    const { space, client } = await debug(t, name, "stages", ["call"]);
    const editor = await openEditor(space);
    const shows = (line, figures, costly, absent) =>
      eventually(async () => {
        const hints = await editor.hints();
        assert.match(hints[line][0], figures);
        assert.ok(hints[lineOf(costly)] && !hints[lineOf(absent)]);
        assert.match((await editor.heat()).find((heat) => heat.line === line - 1).label, figures);
      });
    const { frames } = await client.stop();
    // Its 100 ms belong to neither stretch. lldb gives up on a call that takes long on a busy machine.
    if (name === "gdb") {
      await client.evaluateRequest({ expression: "third()", frameId: frames[0].id, context: "watch" });
      assert.equal((await client.stop()).reason, "function call");
    }
    await shows(lineOf("call"), /^≤[\d.]+m?s, (299|3\d\d)ms CPU/, "first", "second");
    assertAt(await client.move("next"), "step", lineOf("call") + 1);
    await shows(lineOf("call") + 1, /^≤[\d.]+m?s, (199|2\d\d)ms CPU/, "second", "first");
    await finish({ space, client });
    for (const number of ["1", "2"]) assert.equal(space.totals("cpu", "--snapshot", number).third, undefined);
    await eventually(async () => {
      const hints = await editor.hints();
      assert.ok(hints[lineOf("first")] && hints[lineOf("second")] && !hints[lineOf("call") + 1]);
    });
  });

  test(`${name}: sampling disturbs neither breakpoints nor steps`, async (t) => {
    const { client } = await debug(t, name, "turns", ["turn"]);
    let stop = await client.stop();
    for (let turn = 0; turn < 30; turn++) {
      assertAt(stop, "breakpoint", lineOf("turn"));
      const { body } = await client.evaluateRequest({
        expression: "turn",
        frameId: stop.frames[0].id,
        context: "watch",
      });
      assert.equal(body.result, `${turn}`);
      if (turn % 2) assertAt(await client.move("next"), "step", lineOf("turn") + 1);
      stop = await client.move("continue");
    }
    await client.leave();
  });

  test(`${name}: when it dies the session ends, the recording is kept, and nothing is left`, async (t) => {
    const { space, client } = await debug(t, name, "stages", ["one"]);
    await client.stop();
    process.kill(space.processes().find(({ command }) => command[0] === debuggers[name][0]).pid, "SIGKILL");
    await assert.rejects(client.continueRequest({ threadId: client.threadId }));
    await client.next("terminated");
    assert.match(
      client.output("console"),
      /the debugger \S+ has ended with status 137; the recording so far is in/,
    );
    assert.ok(space.totals("cpu").first > 0);
    assert.ok(space.totals("cpu")["<Total>"] < 390e6);
    await client.leave();
    await space.nothingIsLeft();
  });
}

test("console commands switch instruments, and end one experiment and start another", async (t) => {
  const { space, client } = await debug(t, "gdb", "stages", ["one", "two", "three"], { standby: ["heap"] });
  await client.stop();
  assert.match(await client.type("dlight on heap"), /^On: clock, waits, heap\. Off: none\./);
  assert.match(await client.type("dlight off clock"), /^On: waits, heap\. Off: clock\./);
  await assert.rejects(
    client.type("dlight on io"),
    /`io` is not loaded; launch with it in `instruments` or `standby`/,
  );
  await assert.rejects(client.type("dlight dance"), /dlight snapshot/);
  assert.match(await client.type("dlight snapshot"), /^Snapshot 1 ended at this stop/);
  assert.match(await client.type("print 6 * 7"), /42/);
  await client.move("continue");
  await client.type("dlight on clock");
  await assert.rejects(client.type("dlight new app.c"), /app\.c exists and is not an experiment/);
  await assert.rejects(client.type("dlight new no/such.dlight"), /cannot write .*no\/such\.dlight/);
  assert.match(await client.type("dlight new"), /Saved .*app\.1\.dlight\. Recording to .*app\.2\.dlight/);

  const [one, two] = [1, 2].map((number) => join(".dlight", `app.${number}.dlight`));
  assert.equal(space.report("overview", one).complete, true);
  assert.equal(space.totals("allocs", one).allocate, 5);
  assert.deepEqual(
    ["first", "second"].map((stage) => stage in space.totals("cpu", one)),
    [true, false],
  );
  const start = process.hrtime.bigint();
  await client.move("continue");
  await finish({ space, client });
  assert.equal(space.totals("leak-bytes", two).allocate, 7000);
  const stretch = space.totals("cpu", two, "--snapshot", "1");
  assert.deepEqual(
    ["first", "plugged", "third"].map((stage) => stage in stretch),
    [false, true, false],
  );
  assert.ok(space.report("overview", two).duration <= process.hrtime.bigint() - start);
});

test("a snapshot can be taken while the program runs, and Stop leaves nothing behind", async (t) => {
  const { space, client } = await debug(t, "gdb", "endless", []);
  await client.printed(/spinning/);
  assert.equal(await client.type("dlight snapshot"), "Snapshot 1 ends here.");
  await eventually(() => assert.ok(space.totals("cpu", "--snapshot", "2").second > 0));
  await client.leave();
  assert.deepEqual(space.processes(), []);
  assert.equal(space.report("overview").complete, true);
  assert.equal(space.totals("cpu", "--snapshot", "2").first, undefined);
});

test("a program that the debugger detaches from runs on", async (t) => {
  const { space, client } = await debug(t, "lldb", "endless", ["first"]);
  await client.stop();
  await client.breakAt();
  await client.disconnectRequest({ terminateDebuggee: false });
  await client.exited;
  await eventually(() =>
    assert.deepEqual(
      space.processes().map(({ command }) => command[0]),
      [space.app],
    ),
  );
});
