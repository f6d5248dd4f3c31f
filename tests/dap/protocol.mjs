// Bad input, what passes to a debugger and back, and the protocol's types.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import fs from "node:fs";
import { join } from "node:path";
import { dlight, repository } from "../editors/project.mjs";
import { Client, test, transcript } from "./client.mjs";
import { framed } from "./frames.mjs";
import { scratch, workspace } from "./workspace.mjs";

const echo = [process.execPath, join(import.meta.dirname, "echo.mjs")];

test("a malformed message or an unknown request gets an error, and the recording goes on", async (t) => {
  const space = workspace(t);
  const client = await Client.open(space);
  await client.begin({ program: space.app, args: ["endless"] });
  for (const [bytes, cause] of [
    ["Content-Length: 9\r\n\r\n{not json", /not JSON/],
    ["Content-Length: many\r\n\r\n{}", /no valid Content-Length/],
    ["Content-Length: 99999999999\r\n\r\n", /over the limit/],
    [framed([1]), /not a JSON object/],
    [framed({ seq: 900, type: "request" }), /no `command`/],
  ]) {
    client.process.stdin.write(bytes);
    assert.match((await client.take(({ success }) => success === false)).message, cause);
  }
  await assert.rejects(client.customRequest("dance", { fast: true }), /does not support the request `dance`/);
  assert.equal(client.messages.findLast(({ type }) => type === "response").command, "dance");
  await assert.rejects(
    client.send("setBreakpoints", { source: 5 }),
    /arguments of `setBreakpoints` are not valid/,
  );
  await assert.rejects(client.launchRequest({ program: space.app }), /started already/);
  client.process.stdin.write(framed({ seq: 901, type: "request", command: "threads", arguments: {} }));
  assert.equal((await client.take(({ request_seq }) => request_seq === 901)).success, true);
  await client.printed(/spinning/);
  await client.leave();
  assert.ok(space.totals("cpu").first > 0);
});

test("a launch that cannot work names its cause, leaves nothing, and can be tried again", async (t) => {
  const space = workspace(t);
  const client = await Client.open(space);
  for (const [configuration, cause, request = "launch"] of [
    [{}, /`program` or `target` records/],
    [{ experiment: "" }, /no experiment yet/],
    [{ experiment: "gone.dlight" }, /cannot read .*gone\.dlight/],
    [{ experiment: "app" }, /app/],
    [{ program: "./gone" }, /gone is not found/],
    [{ program: "./app", args: "one" }, /`args`: invalid type/],
    [{ program: "./app", instruments: ["clok"] }, /did you mean `clock`/],
    [{ program: "./app", output: "app.c" }, /app\.c exists and is not an experiment/],
    [{ pid: "none" }, /needs `pid`/, "attach"],
    [{ debugger: [] }, /`debugger` is empty/],
    [{ debugger: "gdb -i dap" }, /`debugger`: invalid type/],
    [{ debugger: ["no-such-debugger"] }, /the debugger no-such-debugger is not found/],
    [{ debugger: echo, instruments: ["calls"] }, /calls cannot be used under a debugger/],
    [{ debugger: echo, pid: 1 }, /use `launch`/, "attach"],
    [
      { debugger: ["sh", "-c", "echo no such option >&2; exit 4"] },
      /sh has ended with status 4: no such option/,
    ],
  ]) {
    await assert.rejects(client.send(request, configuration), cause);
    assert.deepEqual(
      space.processes().map(({ pid }) => pid),
      [client.process.pid],
    );
  }
  assert.deepEqual(fs.readdirSync(join(space.root, ".dlight")), [".gitignore"]);
  space.run(dlight, "record", "-q", "-i", "io", "--", "./app", "writes");
  await assert.rejects(
    client.launchRequest({ experiment: "", instruments: ["heap"] }),
    /no instrument `heap`; it has: io/,
  );
  await client.begin({ experiment: "" });
  await client.stop();
  await assert.rejects(client.scopesRequest({ frameId: -1 }), /not of this stop/);
  await assert.rejects(client.sourceRequest({ sourceReference: 99999 }), /no such source/);
  assert.deepEqual(await client.frames(-7), []);
  await client.leave();
});

test("messages pass to a debugger and back untouched, and its death fails those that wait", async (t) => {
  const space = workspace(t);
  const client = await Client.open(space, { introduction: { vendor_thing: 1 } });
  const configuration = { debugger: echo, program: "app", env: ["A=b"], odd_name: null };
  await client.begin(configuration);
  const { capabilities } = await client.next("capabilities");
  assert.deepEqual([capabilities.supportsStepBack, capabilities.heard.arguments.vendor_thing], [false, 1]);
  const launched = await client.take(({ command }) => command === "launch");
  assert.deepEqual(launched.body.heard.arguments, configuration);

  await client.customRequest("ask");
  const asked = await client.take(({ type }) => type === "request");
  assert.deepEqual(asked.arguments, { a_b: null });
  const answer = { seq: 77, type: "response", command: asked.command, success: true };
  client.process.stdin.write(framed({ ...answer, request_seq: asked.seq }));
  assert.deepEqual(await client.next("heard"), { ...answer, request_seq: 4242 });
  await assert.rejects(client.customRequest("die"), /the debugger node has ended with status 9/);
  await client.next("terminated");
  await client.leave();
});

test("a debugger that never answers does not keep the session from ending", async (t) => {
  const space = workspace(t);
  const client = await Client.open(space);
  const refused = assert.rejects(client.launchRequest({ debugger: ["sleep", "1000"] }));
  await client.leave();
  await refused;
  await space.nothingIsLeft();
});

// TypeScript refuses a literal with a missing, misspelled or wrongly typed property.
test("every message of the tests above has the type that the protocol gives it", () => {
  const capital = (word) => word[0].toUpperCase() + word.slice(1);
  const typeOf = ({ type, command, event, success }) =>
    success === false ? "ErrorResponse" : capital(command ?? event) + capital(type);
  const declarations = (messages) => [
    ...new Set(
      messages.map(
        (each) =>
          `${typeOf(each)} = ${JSON.stringify(each, (_, value) => (typeof value === "number" ? 1 : value))};`,
      ),
    ),
  ];
  const check = (messages) => {
    const types = join(repository, "tests/node_modules/@vscode/debugprotocol/lib/debugProtocol");
    const lines = declarations(messages).map(
      (line, index) => `export const m${index}: DebugProtocol.${line}`,
    );
    const start = `import type { DebugProtocol } from ${JSON.stringify(types)};`;
    fs.writeFileSync(join(scratch, "messages.ts"), [start, ...lines].join("\n"));
    const tsc = join(repository, "editor-vscode/node_modules/.bin/tsc");
    return spawnSync(tsc, ["--noEmit", "--strict", "--skipLibCheck", "messages.ts"], {
      cwd: scratch,
      encoding: "utf8",
    });
  };
  assert.ok(transcript.length > 0);
  const { status, stdout } = check(transcript);
  assert.deepEqual([status, stdout], [0, ""]);
  const misspelled = { seq: 1, type: "event", event: "stopped", body: { reason: "step", thread_id: 1 } };
  assert.match(check([misspelled]).stdout, /thread_id/);
});
