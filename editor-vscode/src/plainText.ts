// Keeps users' text (symbols, paths, arguments) from being read as VS Code's markup.

import * as vscode from "vscode";

/** For pickers and the status bar, where `$(name)` is an icon. */
export function withoutIcons(text: string): string {
  return text.replace(/\$\([\w~-]+\)/g, "\\$&");
}

/** `type` is the protocol's: 1 for an error, 2 for a warning. */
export function showMessage({ type, message }: { type: number; message: string }): void {
  const { showErrorMessage, showWarningMessage, showInformationMessage } = vscode.window;
  ([showErrorMessage, showWarningMessage][type - 1] ?? showInformationMessage)(withoutLinks(message));
}

/** Answers with the action that the user chose. */
export function showError(error: unknown, ...actions: string[]): Thenable<string | undefined> {
  const message = error instanceof Error ? error.message : String(error);
  return vscode.window.showErrorMessage(withoutLinks(`dlight: ${message}`), ...actions);
}

/** `[text](command:…)` would be a link, and notifications have no escape for it but a zero-width space. */
function withoutLinks(text: string): string {
  return text.replaceAll("](", "]\u200b(");
}
