// The timeline and analyser page in a webview. The server makes the page and answers it; this only relays.

import * as vscode from "vscode";
import type { ShowDocumentParams } from "vscode-languageclient";
import { withoutIcons } from "./plainText";
import type { Server } from "./server";

let panel: vscode.WebviewPanel | undefined;

export async function showPage(server: Server): Promise<void> {
  const { html } = await server.request("dlight/pageDocument", {});
  if (panel) return panel.reveal();
  const options = { enableScripts: true, retainContextWhenHidden: true, localResourceRoots: [] };
  panel = vscode.window.createWebviewPanel(
    "dlight.page",
    "dlight Timeline",
    vscode.ViewColumn.Beside,
    options,
  );
  const { webview } = panel;
  let [isOpen, wasConnected] = [true, true];
  const post = (message: unknown) => isOpen && webview.postMessage(message);
  const subscriptions = vscode.Disposable.from(
    webview.onDidReceiveMessage((request: { id: number }) =>
      server
        .request("dlight/page", request)
        .then(post, (error) => post({ id: request.id, error: error.message })),
    ),
    server.onChange(() => post({ failure: null })),
    server.onStatus((status) => {
      const connected = status !== undefined;
      post(connected === wasConnected ? { failure: null } : { connected });
      wasConnected = connected;
    }),
  );
  panel.onDidDispose(() => {
    subscriptions.dispose();
    [panel, isOpen] = [undefined, false];
  });
  webview.html = html;
}

/** Opens a line so that it does not cover the page. Does nothing unless the page has the focus. */
export async function showBesidePage({
  uri,
  selection,
}: ShowDocumentParams): Promise<{ success: boolean } | undefined> {
  if (!panel?.active || !selection) return undefined;
  const [file, { line }] = [vscode.Uri.parse(uri), selection.start];
  const others = vscode.window.visibleTextEditors.filter(({ viewColumn }) => viewColumn);
  const showing = others.find(({ document }) => document.uri.toString() === file.toString());
  const viewColumn = (showing ?? others[0])?.viewColumn ?? vscode.ViewColumn.Beside;
  await vscode.window.showTextDocument(file, { viewColumn, selection: new vscode.Range(line, 0, line, 0) });
  return { success: true };
}

/** While the page narrows what the hints count, says so and offers the way back. */
export function showScope(server: Server): vscode.Disposable {
  const item = vscode.window.createStatusBarItem("scope", vscode.StatusBarAlignment.Left, 0);
  item.name = "dlight Selection";
  item.command = "dlight.clearScope";
  item.tooltip = "The hints count only this. Click to clear it.";
  const listener = server.onStatus((status) => {
    item.text = `$(filter) ${withoutIcons(status?.scope ?? "")} $(close)`;
    if (status?.scope) item.show();
    else item.hide();
  });
  return vscode.Disposable.from(item, listener);
}
