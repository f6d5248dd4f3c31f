// The connection to `dlight lsp`: starts it on demand, and again after it has died.

import * as vscode from "vscode";
import type { Client } from "./client";
import { activeFile, activeFolder, findProgram } from "./program";
import type { Commands, LineHeat, Requests, RunInTerminal, Status } from "./protocol";
import { RecorderTerminal } from "./terminal";

export class Server implements vscode.Disposable {
  private readonly statusEmitter = new vscode.EventEmitter<Status | undefined>();
  private readonly changeEmitter = new vscode.EventEmitter<void>();
  private readonly terminal = new RecorderTerminal();
  private output?: vscode.LogOutputChannel;
  private connection?: Promise<Client>;

  /** Fires with nothing when the server has stopped. */
  readonly onStatus = this.statusEmitter.event;
  /** Fires when costs may differ. */
  readonly onChange = this.changeEmitter.event;
  /** Present while the server runs. */
  status?: Status;

  private readonly subscriptions = vscode.Disposable.from(
    vscode.window.onDidChangeActiveTextEditor(() => this.sendFocus()),
    vscode.workspace.onDidGrantWorkspaceTrust(() => this.notify("dlight/trust", { trusted: true })),
  );

  constructor(private readonly extension: vscode.Extension<unknown>) {}

  async request<M extends keyof Requests>(method: M, params: Requests[M][0]): Promise<Requests[M][1]> {
    return (await this.start()).sendRequest(method, params);
  }

  async execute<C extends keyof Commands>(command: C, argument: Commands[C][0]): Promise<Commands[C][1]> {
    return (await this.start()).sendRequest("workspace/executeCommand", { command, arguments: [argument] });
  }

  /** Never starts the server. */
  async lineHeat({ uri }: vscode.TextDocument): Promise<LineHeat[]> {
    if (!this.status?.experiment || uri.scheme !== "file") return [];
    return this.request("dlight/lineHeat", { textDocument: { uri: uri.toString() } });
  }

  async start(): Promise<Client> {
    this.connection ??= this.connect();
    const connection = this.connection;
    try {
      const client = await connection;
      // The client restarts a server that dies, but gives up on one that keeps dying.
      await client.start();
      return client;
    } catch (error) {
      if (this.connection === connection) this.connection = undefined;
      throw error;
    }
  }

  async stop(): Promise<void> {
    const connection = this.connection;
    this.connection = undefined;
    // A server that never started, or that hangs and is killed, is stopped all the same.
    await connection?.then((client) => client.dispose()).catch(() => {});
  }

  dispose(): void {
    this.subscriptions.dispose();
    this.output?.dispose();
  }

  /** In a workspace of several folders, commands and the status are those of the active file's. */
  private sendFocus(): void {
    const file = activeFile();
    if (file.uri) this.notify("dlight/focus", file);
  }

  /** Never starts the server, and a server that starts later is told afresh. */
  private notify(method: string, params: object): void {
    this.connection?.then((client) => client.sendNotification(method, params)).catch(() => {});
  }

  private async connect(): Promise<Client> {
    if (!activeFolder()) throw new Error("open your project's folder first");
    const program = findProgram(this.extension);
    const { Client, State } = await import("./client");
    this.output ??= vscode.window.createOutputChannel("dlight", { log: true });
    const client = new Client(program, this.extension.packageJSON.version, this.output);
    client.onNotification("dlight/status", (status: Status) => this.setStatus(status));
    client.onNotification("dlight/changed", () => this.changeEmitter.fire());
    client.onRequest("dlight/runInTerminal", (request: RunInTerminal) => this.terminal.run(request));
    client.onDidChangeState(({ oldState, newState }) => {
      if (oldState === State.Running) this.setStatus(undefined);
      if (newState === State.Running) this.sendFocus();
    });
    return client;
  }

  private setStatus(status: Status | undefined): void {
    const isAnotherExperiment =
      status?.experiment !== this.status?.experiment || status?.root !== this.status?.root;
    this.status = status;
    this.statusEmitter.fire(status);
    if (isAnotherExperiment) this.changeEmitter.fire();
  }
}
