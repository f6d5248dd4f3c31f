// Choosing what is on show: which experiment, and which of its metrics.

import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import * as vscode from "vscode";
import { showError, withoutIcons } from "./plainText";
import type { Server } from "./server";

/** Starts the server once the workspace has experiments, as after a recording in a terminal. */
export function startOnceRecorded(server: Server): vscode.Disposable {
  if (!server.folder) return vscode.Disposable.from();
  const root = workspaceRoot(server.folder.uri.fsPath);
  const start = () => server.start().catch(showError);
  const watcher = vscode.workspace.createFileSystemWatcher(new vscode.RelativePattern(root, ".dlight"));
  watcher.onDidCreate(start);
  if (existsSync(join(root, ".dlight"))) start();
  return watcher;
}

export async function openExperiment(server: Server, file?: vscode.Uri): Promise<void> {
  const shown = server.status?.experiment;
  file ??= (
    await vscode.window.showOpenDialog({
      title: "Open Experiment",
      defaultUri: shown ? vscode.Uri.file(shown) : server.folder?.uri,
      filters: { "Experiments and other tools' profiles": ["*"] },
    })
  )?.[0];
  if (file) await server.execute("dlight.open", { path: file.fsPath });
}

export async function switchMetric(server: Server): Promise<void> {
  const { metrics, metric } = await server.request("dlight/status", {});
  if (!metrics.length) throw new Error("there are no metrics yet; press Record first");
  const items = metrics.map(({ name, total, description }) => ({
    name,
    label: `$(${name === metric ? "check" : "blank"}) ${withoutIcons(name)}`,
    description: withoutIcons(`${total} · ${description}`),
  }));
  const choice = await vscode.window.showQuickPick(items, {
    placeHolder: "Select the metric that lines show",
  });
  if (choice) await server.execute("dlight.metric", { name: choice.name });
}

/** The server's rule, needed here to know whether to start it at all. */
function workspaceRoot(start: string): string {
  for (let folder = start; folder !== dirname(folder); folder = dirname(folder)) {
    if (["dlight.toml", ".dlight", ".git"].some((marker) => existsSync(join(folder, marker)))) return folder;
  }
  return start;
}
