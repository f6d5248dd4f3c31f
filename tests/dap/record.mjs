// Recording with `launch` and `attach`.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import { join } from "node:path";
import { eventually } from "../editors/project.mjs";
import { Client, test } from "./client.mjs";
import { framed } from "./frames.mjs";
import { lineOf, openEditor, workspace } from "./workspace.mjs";

async function endless(t) {
  const space = workspace(t);
  const client = await Client.open(space);
  await client.begin({ program: space.app, args: ["endless"] });
  await client.printed(/spinning/);
  return { space, client };
}

test("launch records the program as given, shows its output, and lights up the editor", async (t) => {
  const space = workspace(t);
  fs.mkdirSync(join(space.root, "data"));
  const [client, editor] = [await Client.open(space), await openEditor(space)];
  const program = { program: "./app", args: ["$HOME; x"], cwd: "data", env: { GREETING: "hi", UNSET: null } };
  await client.begin({ ...program, instruments: ["clock", "io"], output: "100%p.dlight" });
  assert.deepEqual(await client.next("exited"), { exitCode: 7 });
  await client.next("terminated");
  assert.equal(client.output("stdout"), `out <$HOME; x> <hi> <${space.root}/data>\n`);
  assert.match(client.output("stderr"), /^err ünï\n.*Saved/s);
  const { complete, metrics } = space.report("overview", "100%p.dlight");
  assert.ok(complete && metrics.cpu >= 299e6 && metrics["write-bytes"] > 0);
  await eventually(async () => assert.ok((await editor.hints())[lineOf("first")]));
  await client.leave();
});

test("Pause shows where each thread is and pauses the recording, and Stop ends it", async (t) => {
  const { space, client } = await endless(t);
  assert.equal((await client.breakAt("first"))[0].verified, false);
  await assert.rejects(client.frames(1), /notStopped/);
  client.threadId = (await client.threadsRequest()).body.threads[0].id;
  assert.equal((await client.move("pause")).reason, "pause");
  const { threads } = (await client.threadsRequest()).body;
  const [busy, blocked] = await Promise.all(threads.map(({ id }) => client.frames(id)));
  assert.ok(busy.some(({ name }) => name === "endless"));
  assert.equal(blocked.find(({ name }) => name === "waiter").line, lineOf("waiter"));

  const recorded = () => space.report("overview");
  const after = async (earlier) => {
    await eventually(() => assert.ok(recorded().duration > earlier.duration + 300e6));
    return recorded();
  };
  // The threads run on, so a sample from just before the pause may still be on its way.
  const answered = recorded();
  const paused = await after(answered);
  assert.ok(paused.metrics.cpu - answered.metrics.cpu < 10e6);
  assert.equal((await after(paused)).metrics.cpu, paused.metrics.cpu);
  await client.continueRequest({ threadId: client.threadId });
  await eventually(() => assert.ok(recorded().metrics.cpu > paused.metrics.cpu));
  assert.equal(await client.type("dlight snapshot"), "Snapshot 1 ends here.");

  await client.terminateRequest();
  await client.next("terminated");
  assert.equal(recorded().complete, true);
  await client.leave();
  assert.deepEqual(space.processes(), []);
});

for (const [how, end] of [
  ["disconnects", (client) => client.leave()],
  ["closes the adapter's input", (client) => client.process.stdin.end()],
  ["kills the adapter", (client) => client.process.kill("SIGKILL")],
]) {
  test(`when the editor ${how}, the target ends and the recording is kept`, async (t) => {
    const { space, client } = await endless(t);
    await end(client);
    await space.nothingIsLeft();
    assert.equal(space.report("overview").complete, true);
    assert.ok(space.totals("cpu").first > 0);
  });
}

test("attach records a running process, and leaves it running", async (t) => {
  const space = workspace(t);
  const app = spawn(space.app, ["endless"], { env: space.env });
  await once(app.stdout, "data");
  const client = await Client.open(space);
  await client.begin({ pid: `${app.pid}`, output: "attached.dlight" }, [], "attach");
  await eventually(() => assert.ok(space.totals("wall", "attached.dlight").waiter > 0));
  await client.leave();
  assert.equal(space.report("overview", "attached.dlight").complete, true);
  assert.deepEqual(
    space.processes().map(({ pid }) => pid),
    [app.pid],
  );
});

test("with nothing given it records the workspace's target, in the editor's terminal if that is asked for", async (t) => {
  const space = workspace(t);
  fs.writeFileSync(join(space.root, "dlight.toml"), '[targets.mine]\nprogram = "./app"\nargs = ["saved"]\n');
  const client = await Client.open(space, { introduction: { supportsRunInTerminalRequest: true } });
  const started = client.begin({ console: "integratedTerminal" });
  const { seq, command, arguments: wish } = await client.take(({ type }) => type === "request");
  assert.equal(wish.kind, "integrated");
  const terminal = spawn(wish.args[0], wish.args.slice(1), {
    cwd: wish.cwd,
    env: { ...space.env, ...wish.env },
  });
  const answer = { type: "response", seq: 99, request_seq: seq, command, success: true };
  client.process.stdin.write(framed({ ...answer, body: { processId: terminal.pid } }));
  assert.match(`${await once(terminal.stdout, "data")}`, /^out <saved>/);
  await started;
  assert.deepEqual(await client.next("exited"), { exitCode: 7 });
  await client.next("terminated");
  assert.equal(space.report("overview").complete, true);
});
