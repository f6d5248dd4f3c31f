// Starting a recording: of the last target or a chosen one, of a process, of one function's calls, or after each rebuild.

import * as vscode from "vscode";
import type { Instruments } from "./instruments";
import { revealOnceCostly } from "./navigation";
import { showError } from "./plainText";
import { activeFile } from "./program";
import type { Started } from "./protocol";
import type { Server } from "./server";
import { pickProcess, pickTarget } from "./targetPicker";

export class Recording implements vscode.Disposable {
  private revealing?: vscode.Disposable;

  constructor(
    private readonly server: Server,
    private readonly instruments: Instruments,
  ) {}

  /** `argument` is that of the server's `dlight.record`, as a lens or a key binding gives it. */
  async record(argument: object): Promise<void> {
    if (!(await this.prepare())) return;
    const order = { ...this.instruments.choice, ...activeFile(), ...argument };
    let needsTarget: boolean | undefined;
    try {
      needsTarget = this.follow(await this.server.execute("dlight.record", order));
    } catch (error) {
      needsTarget = Boolean(await showError(error, "Record Another Target…"));
    }
    if (needsTarget) await this.chooseTarget();
  }

  async chooseTarget(): Promise<void> {
    const subject = (await this.prepare()) && (await pickTarget(this.server, "What to Record"));
    if (subject) await this.record(subject);
  }

  async attach(): Promise<void> {
    const pid = (await this.prepare()) && (await pickProcess(this.server));
    if (pid) await this.record({ pid });
  }

  /** `argument` is that of the server's code action. */
  async trace(argument: object): Promise<void> {
    if (!(await this.prepare()) || !this.follow(await this.server.execute("dlight.trace", argument))) return;
    const subject = await pickTarget(this.server, "Where to Trace the Calls");
    if (subject) this.follow(await this.server.execute("dlight.trace", { ...argument, ...subject }));
  }

  async watch(): Promise<void> {
    if (!(await this.prepare())) return;
    const { needsTarget } = await this.server.execute("dlight.watch", { watching: true });
    const subject = needsTarget && (await pickTarget(this.server, "What to Record After Each Rebuild"));
    if (subject) await this.server.execute("dlight.watch", { watching: true, ...subject });
  }

  dispose(): void {
    this.revealing?.dispose();
  }

  /** Answers whether anything may run. The server refuses too, but cannot offer the way to trust. */
  private async prepare(): Promise<boolean> {
    if (!vscode.workspace.isTrusted) {
      const message = "recording runs this folder's build and programs, so trust the folder first";
      if (await showError(message, "Manage Workspace Trust")) {
        await vscode.commands.executeCommand("workbench.trust.manage");
      }
      return false;
    }
    if (vscode.workspace.getConfiguration("dlight").get("saveBeforeRecording"))
      await vscode.workspace.saveAll();
    // Here, since another target is no cure for a server that does not start.
    await this.server.start();
    return true;
  }

  /** Answers whether the server needs to be told what to record. */
  private follow({ experiment, needsTarget }: Started): boolean {
    this.revealing?.dispose();
    if (experiment) this.revealing = revealOnceCostly(this.server, experiment);
    return Boolean(needsTarget);
  }
}
