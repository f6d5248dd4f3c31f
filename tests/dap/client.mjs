// VS Code's test client on `dlight dap`. It keeps every message, so that no event is missed and all can be validated.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { test as nodeTest } from "node:test";
import { DebugClient } from "@vscode/debugadapter-testsupport";
import { dlight } from "../editors/project.mjs";
import { lineOf } from "./workspace.mjs";

/** The messages of every session that dlight itself has made. */
export const transcript = [];

/** The limit only ends a test that would hang. */
export const test = (name, run) => nodeTest(name, { timeout: 120_000 }, run);

export class Client extends DebugClient {
  messages = [];
  #taken = new Set();
  #isProxy = false;

  static async open(space, { command = [dlight], introduction } = {}) {
    const client = new Client();
    client.space = space;
    const [program, ...words] = [...command, "dap"];
    client.process = spawn(program, words, {
      cwd: space.root,
      env: space.env,
      stdio: ["pipe", "pipe", "inherit"],
    });
    client.exited = once(client.process, "exit");
    client.connect(client.process.stdout, client.process.stdin);
    const usual = { adapterID: "dlight", linesStartAt1: true, columnsStartAt1: true, pathFormat: "path" };
    client.capabilities = (await client.initializeRequest({ ...usual, ...introduction })).body;
    return client;
  }

  /** As an editor does it: the breakpoints go between `initialized` and the answer that some debuggers hold back. */
  async begin(configuration, breakpoints = [], request = "launch") {
    this.#isProxy = "debugger" in configuration;
    const configured = this.next("initialized").then(async () => {
      if (breakpoints.length) await this.breakAt(...breakpoints);
      await this.configurationDoneRequest();
    });
    await Promise.all([this.send(request, configuration), configured]);
  }

  dispatch(text) {
    const message = JSON.parse(text);
    assert.equal(message.seq, this.messages.push(message));
    const isOwn = /^dlight/.test(message.body?.output) || message.success === false;
    if (!this.#isProxy || isOwn) transcript.push(message);
    super.dispatch(text);
    this.emit("message");
  }

  /** The earliest message that passes and has not been taken, now or when it comes. */
  async take(passes) {
    for (;;) {
      const message = this.messages.find((each) => !this.#taken.has(each) && passes(each));
      if (message) return this.#taken.add(message) && message;
      await once(this, "message");
    }
  }

  async next(event) {
    return (await this.take((message) => message.event === event)).body;
  }

  /** The next stop, with its thread's frames. */
  async stop() {
    const stop = await this.next("stopped");
    this.threadId = stop.threadId;
    return { ...stop, frames: await this.frames(stop.threadId) };
  }

  async move(request) {
    await this.send(request, { threadId: this.threadId });
    return this.stop();
  }

  async frames(threadId) {
    return (await this.stackTraceRequest({ threadId })).body.stackFrames;
  }

  /** Each is a comment in app.c, or a breakpoint. */
  async breakAt(...places) {
    const breakpoints = places.map((place) => (typeof place === "string" ? { line: lineOf(place) } : place));
    return (await this.setBreakpointsRequest({ source: { path: this.space.source }, breakpoints })).body
      .breakpoints;
  }

  async variables({ id }, name) {
    const { scopes } = (await this.scopesRequest({ frameId: id })).body;
    const { variablesReference } = scopes.find((scope) => scope.name === name);
    const { variables } = (await this.variablesRequest({ variablesReference })).body;
    return Object.fromEntries(variables.map((variable) => [variable.name, variable.value]));
  }

  async type(expression) {
    return (await this.evaluateRequest({ expression, context: "repl" })).body.result;
  }

  output(category) {
    const events = this.messages.filter(
      ({ event, body }) => event === "output" && body.category === category,
    );
    return events.map(({ body }) => body.output).join("");
  }

  async printed(pattern) {
    while (!pattern.test(this.output("stdout"))) await once(this, "message");
    return pattern.exec(this.output("stdout"));
  }

  async leave() {
    await this.disconnectRequest();
    assert.deepEqual(await this.exited, [0, null]);
  }
}
