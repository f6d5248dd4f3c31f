// Keeps users' text (symbols, paths, arguments) from being read as VS Code's markup.

import * as vscode from "vscode";

/** For pickers and the status bar, where `$(name)` is an icon. */
export function withoutIcons(text: string): string {
  return text.replace(/\$\([\w~-]+\)/g, "\\$&");
}

/** For notifications, where `[text](command:…)` would be a link, and which have no escape for it. */
export function withoutLinks(text: string): string {
  return text.replaceAll("](", "] (");
}

/** Answers with the action that the user chose. */
export function showError(error: unknown, ...actions: string[]): Thenable<string | undefined> {
  const message = error instanceof Error ? error.message : String(error);
  return vscode.window.showErrorMessage(`dlight: ${withoutLinks(message)}`, ...actions);
}
