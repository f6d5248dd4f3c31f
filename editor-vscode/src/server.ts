// The connection to `dlight lsp`: starts it on demand, and again after it has died.

import { existsSync } from "node:fs";
import * as vscode from "vscode";
import type { Client } from "./client";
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
  folder = vscode.workspace.workspaceFolders?.[0];

  constructor(private readonly bundledProgram: string) {}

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

  /** A server serves one folder: makes that the folder of the active file. */
  async followActiveFolder(): Promise<void> {
    const uri = vscode.window.activeTextEditor?.document.uri;
    const folder = uri && vscode.workspace.getWorkspaceFolder(uri);
    if (!folder || folder === this.folder) return;
    await this.stop();
    this.folder = folder;
  }

  dispose(): void {
    this.output?.dispose();
  }

  private async connect(): Promise<Client> {
    if (!this.folder) throw new Error("open your project's folder first");
    const program = vscode.workspace.getConfiguration("dlight").get<string>("path") || this.bundledProgram;
    if (program.includes("/") && !existsSync(program)) {
      throw new Error(`there is no program at ${program}; correct the setting dlight.path`);
    }
    const { Client, State } = await import("./client");
    this.output ??= vscode.window.createOutputChannel("dlight", { log: true });
    const client = new Client(program, this.folder, this.output);
    client.onNotification("dlight/status", (status: Status) => this.setStatus(status));
    client.onNotification("dlight/changed", () => this.changeEmitter.fire());
    client.onRequest("dlight/runInTerminal", (request: RunInTerminal) => this.terminal.run(request));
    client.onDidChangeState(({ oldState }) => oldState === State.Running && this.setStatus(undefined));
    return client;
  }

  private setStatus(status: Status | undefined): void {
    const isAnotherExperiment = status?.experiment !== this.status?.experiment;
    this.status = status;
    this.statusEmitter.fire(status);
    if (isAnotherExperiment) this.changeEmitter.fire();
  }
}
