// Keeps users' text (symbols, paths, arguments) from being read as VS Code's markup.

import * as vscode from "vscode";

/** For pickers and the status bar, where `$(name)` is an icon. */
export function withoutIcons(text: string): string {
  return text.replace(/\$\([\w~-]+\)/g, "\\$&");
}

/** Shows a notification; `type` is the protocol's, 1 for an error and 2 for a warning. */
export function showMessage({ type, message }: { type: number; message: string }): void {
  // `[text](command:…)` would be a link, and notifications have no escape for it but a zero-width space.
  const text = message.replaceAll("](", "]\u200b(");
  if (type === 1) vscode.window.showErrorMessage(text);
  else if (type === 2) vscode.window.showWarningMessage(text);
  else vscode.window.showInformationMessage(text);
}

export function showError(error: unknown): void {
  showMessage({ type: 1, message: error instanceof Error ? error.message : String(error) });
}
