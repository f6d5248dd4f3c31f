// Which dlight the extension runs, and from where.

import { existsSync } from "node:fs";
import * as vscode from "vscode";

/** The setting's scope is the machine, so a workspace cannot name the program. */
export function findProgram(extension: vscode.Extension<unknown>): string {
  const bundled = vscode.Uri.joinPath(extension.extensionUri, "bin/dlight").fsPath;
  const program = vscode.workspace.getConfiguration("dlight").get<string>("path") || bundled;
  if (program.includes("/") && !existsSync(program)) {
    throw new Error(`there is no program at ${program}; correct the setting dlight.path`);
  }
  return program;
}

/** The folder of the active file, else the workspace's first. */
export function activeFolder(): vscode.WorkspaceFolder | undefined {
  const uri = vscode.window.activeTextEditor?.document.uri;
  return (uri && vscode.workspace.getWorkspaceFolder(uri)) ?? vscode.workspace.workspaceFolders?.[0];
}

/** The active file, as the server's requests take it. */
export function activeFile(): { uri?: string } {
  const uri = vscode.window.activeTextEditor?.document.uri;
  return uri?.scheme === "file" ? { uri: uri.toString() } : {};
}
