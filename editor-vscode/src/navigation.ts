// Going to where the cost is: hot lines, the next and previous of them, and a function's callers.

import * as vscode from "vscode";
import { withoutIcons } from "./plainText";
import type { Callers, Place } from "./protocol";
import type { Server } from "./server";

export async function pickHotLine(server: Server): Promise<void> {
  const items = (await server.request("dlight/hotLines", {})).map((line) => ({
    label: line.label,
    description: withoutIcons(line.text),
    detail: withoutIcons(`${line.function} · ${describe(line)}`),
    place: line,
  }));
  if (items.length) await pickPlace(items, "Hot lines, by their self cost");
  else
    vscode.window.showInformationMessage(
      "There are no hot lines. Record a program that has debug information.",
    );
}

export async function pickCaller({ function: callee, callers }: Callers): Promise<void> {
  const items = callers.map((caller) => ({
    label: caller.label,
    description: withoutIcons(`${caller.function} · ${describe(caller)}`),
    place: caller,
  }));
  if (items.length) await pickPlace(items, `Callers of ${callee}`);
  else vscode.window.showInformationMessage("This function has no recorded callers.");
}

/** Moves down (1) or up (-1) the file, wrapping around; from a file without cost, to the hottest line of all. */
export async function stepToHotLine(server: Server, direction: 1 | -1): Promise<void> {
  const editor = vscode.window.activeTextEditor;
  const lines = editor ? (await server.lineHeat(editor.document)).map(({ line }) => line) : [];
  if (direction < 0) lines.reverse();
  const here = editor?.selection.active.line ?? 0;
  const line = lines.find((line) => (line - here) * direction > 0) ?? lines[0];
  if (editor && line !== undefined) moveCursor(editor, line);
  else await server.execute("dlight.showHottest", {});
}

/**
 * Opens the hottest line of a new recording if no file on screen has a cost in it.
 * While the recording runs, it does so only into an empty window.
 */
export function revealOnceCostly(server: Server, experiment: string): vscode.Disposable {
  let isWaiting = vscode.workspace.getConfiguration("dlight").get<boolean>("revealHottestLine");

  async function look(): Promise<void> {
    const editors = vscode.window.visibleTextEditors.filter(({ viewColumn }) => viewColumn);
    const { status } = server;
    if (!isWaiting || status?.experiment !== experiment || (editors.length && status.state !== "idle"))
      return;
    const [hottest] = await server.request("dlight/hotLines", { limit: 1 });
    const heat = await Promise.all(editors.map(({ document }) => server.lineHeat(document)));
    if (!hottest || !isWaiting) return;
    isWaiting = false;
    if (!heat.flat().length) await open(hottest, { preview: true, preserveFocus: true });
  }

  // Nobody asked for this, so a file that is gone, or a server that has died, is no matter.
  const lookQuietly = () => look().catch(() => {});
  lookQuietly();
  return vscode.Disposable.from(server.onChange(lookQuietly), server.onStatus(lookQuietly));
}

interface PlaceItem extends vscode.QuickPickItem {
  place: Place;
}

/** Previews each place while the user moves through the list, and goes back if they choose none. */
async function pickPlace(items: PlaceItem[], placeHolder: string): Promise<void> {
  const origin = vscode.window.activeTextEditor;
  const selection = origin?.selection;
  // Chained, so that a slow preview cannot land after the final choice. A file that is gone has no preview.
  let previews = Promise.resolve();
  const choice = await vscode.window.showQuickPick(items, {
    placeHolder,
    matchOnDescription: true,
    matchOnDetail: true,
    onDidSelectItem: ({ place }: PlaceItem) => {
      previews = previews.then(() => open(place, { preview: true, preserveFocus: true })).catch(() => {});
    },
  });
  await previews;
  if (choice) await open(choice.place, { preview: false });
  else if (origin)
    await vscode.window.showTextDocument(origin.document, { viewColumn: origin.viewColumn, selection });
}

async function open({ uri, line }: Place, options: vscode.TextDocumentShowOptions): Promise<void> {
  if (uri) moveCursor(await vscode.window.showTextDocument(vscode.Uri.parse(uri), options), line ?? 0);
}

function moveCursor(editor: vscode.TextEditor, line: number): void {
  const column = editor.document.lineAt(line).firstNonWhitespaceCharacterIndex;
  editor.selection = new vscode.Selection(line, column, line, column);
  editor.revealRange(editor.selection, vscode.TextEditorRevealType.InCenterIfOutsideViewport);
}

function describe({ uri, line }: Place): string {
  return uri ? `${vscode.workspace.asRelativePath(vscode.Uri.parse(uri))}:${(line ?? 0) + 1}` : "no source";
}
