// The Experiments view, and the commands on its rows. From the palette, each acts on the experiment on show.

import { basename } from "node:path";
import * as vscode from "vscode";
import { replay } from "./debugging";
import { withoutIcons } from "./plainText";
import { activeFolder } from "./program";
import type { Listing } from "./protocol";
import type { Server } from "./server";

export class Navigator implements vscode.TreeDataProvider<Listing>, vscode.Disposable {
  private readonly changeEmitter = new vscode.EventEmitter<void>();
  private readonly view: vscode.TreeView<Listing>;
  private readonly subscriptions: vscode.Disposable;

  readonly onDidChangeTreeData = this.changeEmitter.event;

  constructor(private readonly server: Server) {
    this.view = vscode.window.createTreeView("dlight.experiments", {
      treeDataProvider: this,
      canSelectMany: true,
    });
    const watcher = vscode.workspace.createFileSystemWatcher("**/.dlight/*.dlight", true, true);
    const refresh = () => this.changeEmitter.fire();
    const changes = [server.onChange(refresh), watcher.onDidDelete(refresh)];
    const status = server.onStatus((status) => {
      const baseline = status?.baseline;
      const name = baseline?.path ? basename(baseline.path, ".dlight") : "the previous run";
      this.view.message = baseline ? `Against ${name}: ${baseline.summary}` : "";
      this.view.description = [status?.root, status?.disk].filter(Boolean).join(" · ");
      vscode.commands.executeCommand("setContext", "dlight.hasBaseline", Boolean(baseline));
    });
    this.subscriptions = vscode.Disposable.from(this.view, watcher, status, ...changes);
  }

  /** Never starts the server. */
  async getChildren(): Promise<Listing[]> {
    return this.server.status ? this.server.request("dlight/experiments", {}) : [];
  }

  getTreeItem(listing: Listing): vscode.TreeItem {
    const started = listing.started && new Date(listing.started).toLocaleString();
    const icon = listing.isLive
      ? "record"
      : listing.isShown
        ? "eye"
        : listing.isBaseline
          ? "pinned"
          : "blank";
    return {
      id: listing.path,
      label: listing.name,
      description: describe(listing),
      tooltip: [listing.description, started, listing.size].filter(Boolean).join("\n"),
      iconPath: new vscode.ThemeIcon(icon),
      contextValue: listing.isLive ? "live" : "finished",
      command: { command: "dlight.open", title: "Open", arguments: [vscode.Uri.file(listing.path)] },
    };
  }

  async setBaseline(row?: Listing): Promise<void> {
    const path = row?.path ?? (await this.pick("Set as Baseline", false))?.[0];
    if (path) await this.server.execute("dlight.baseline", { path });
  }

  async replay(row?: Listing): Promise<void> {
    await replay(this.pathOf(row));
  }

  async merge(row?: Listing): Promise<void> {
    const selected = row && this.view.selection.length > 1 && this.view.selection.map(({ path }) => path);
    const paths = selected || (await this.pick("Experiments to Merge", true, row));
    if (paths) await this.server.execute("dlight.merge", { paths });
  }

  async rename(row?: Listing): Promise<void> {
    const path = this.pathOf(row);
    const name = await vscode.window.showInputBox({
      prompt: "The experiment's new name",
      value: basename(path, ".dlight"),
    });
    if (name !== undefined) await this.server.execute("dlight.rename", { path, name });
  }

  async saveAs(row?: Listing): Promise<void> {
    const path = this.pathOf(row);
    const folder = activeFolder()?.uri;
    const to = await vscode.window.showSaveDialog({
      title: "Save Experiment As",
      ...(folder && { defaultUri: vscode.Uri.joinPath(folder, basename(path)) }),
      filters: { "dlight experiments": ["dlight"] },
    });
    // The dialog has asked before it gives a file that exists.
    if (to) await this.server.execute("dlight.saveAs", { path, to: to.fsPath, replace: true });
  }

  async delete(row?: Listing): Promise<void> {
    const { selection } = this.view;
    const isAmong = selection.some(({ path }) => path === row?.path);
    const paths = isAmong ? selection.map(({ path }) => path) : [this.pathOf(row)];
    const question = `Delete ${paths.map((path) => basename(path)).join(", ")} for good?`;
    if (!(await vscode.window.showWarningMessage(question, { modal: true }, "Delete"))) return;
    for (const path of paths) await this.server.execute("dlight.delete", { path });
  }

  dispose(): void {
    this.subscriptions.dispose();
  }

  private pathOf(row?: Listing): string {
    const path = row?.path ?? this.server.status?.experiment;
    if (!path) throw new Error("there is no experiment yet; press Record first");
    return path;
  }

  private async pick(title: string, canPickMany: boolean, picked?: Listing): Promise<string[] | undefined> {
    const listings = await this.server.request("dlight/experiments", {});
    if (!listings.length) throw new Error("there is no experiment yet; press Record first");
    const items = listings.map((listing) => ({
      path: listing.path,
      label: withoutIcons(listing.name),
      description: withoutIcons(describe(listing)),
      picked: listing.path === picked?.path,
    }));
    const choice = await vscode.window.showQuickPick(items, { title, canPickMany });
    return choice && [choice].flat().map(({ path }) => path);
  }
}

function describe({ isLive, isShown, isBaseline, description }: Listing): string {
  const marks = [isLive && "recording", isShown && "on show", isBaseline && "baseline"];
  return [...marks, description].filter(Boolean).join(" · ");
}
