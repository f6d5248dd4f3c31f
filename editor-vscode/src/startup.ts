// Starts the server once it has something to show: experiments, Record lenses, or faults in its own files.

import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import * as vscode from "vscode";
import { showError } from "./plainText";
import type { Server } from "./server";

const SERVED: vscode.DocumentFilter[] = [
  ...["c", "cpp", "go", "java", "python", "rust"].map((language) => ({ scheme: "file", language })),
  ...["**/dlight.toml", "**/dlets/*.toml"].map((pattern) => ({ scheme: "file", pattern })),
];

export function startWhenNeeded(server: Server): vscode.Disposable {
  let watchers: vscode.Disposable[] = [];
  let hasTried = false;

  // Only once: a program that is missing would otherwise be reported for each file.
  function start(): void {
    if (!hasTried) server.start().catch(showError);
    hasTried = true;
  }

  function startIfServed(document: vscode.TextDocument): void {
    if (vscode.languages.match(SERVED, document) && vscode.workspace.getWorkspaceFolder(document.uri))
      start();
  }

  function watchFolders(): void {
    vscode.Disposable.from(...watchers).dispose();
    watchers = (vscode.workspace.workspaceFolders ?? []).map(({ uri }) => {
      const root = workspaceRoot(uri.fsPath);
      const watcher = vscode.workspace.createFileSystemWatcher(new vscode.RelativePattern(root, ".dlight"));
      watcher.onDidCreate(start);
      if (existsSync(join(root, ".dlight"))) start();
      return watcher;
    });
    vscode.workspace.textDocuments.forEach(startIfServed);
  }

  watchFolders();
  return vscode.Disposable.from(
    vscode.workspace.onDidChangeWorkspaceFolders(watchFolders),
    vscode.workspace.onDidOpenTextDocument(startIfServed),
    { dispose: () => vscode.Disposable.from(...watchers).dispose() },
  );
}

/** The server's rule, needed here to know whether to start it at all. */
function workspaceRoot(start: string): string {
  for (let folder = start; folder !== dirname(folder); folder = dirname(folder)) {
    if (["dlight.toml", ".dlight", ".git"].some((marker) => existsSync(join(folder, marker)))) return folder;
  }
  return start;
}
