// Tints costly lines, and marks them in the overview ruler.

import * as vscode from "vscode";
import type { LineHeat } from "./protocol";
import type { Server } from "./server";

const LEVELS = [1, 2, 3, 4, 5];
const DELAY_MS = 50;

export function showHeat(server: Server): vscode.Disposable {
  const decorations = new Map(LEVELS.map((level) => [level, decorationFor(level)]));
  let timer: NodeJS.Timeout | undefined;

  async function draw(editor: vscode.TextEditor): Promise<void> {
    const { document } = editor;
    const version = document.version;
    const isWanted = vscode.workspace.getConfiguration("dlight").get<boolean>("lineHeat");
    // The client reports a server that has died.
    const lines = isWanted ? await server.lineHeat(document).catch((): LineHeat[] => []) : [];
    if (document.version !== version) return;
    for (const [level, decoration] of decorations) {
      const ranges = lines
        .filter((heat) => heat.level === level)
        .map(({ line }) => new vscode.Range(line, 0, line, 0));
      editor.setDecorations(decoration, ranges);
    }
  }

  function drawSoon(): void {
    timer ??= setTimeout(() => {
      timer = undefined;
      vscode.window.visibleTextEditors.forEach(draw);
    }, DELAY_MS);
  }

  return vscode.Disposable.from(
    server.onChange(drawSoon),
    vscode.window.onDidChangeVisibleTextEditors(() => server.status && drawSoon()),
    vscode.workspace.onDidChangeTextDocument(
      ({ document }) => server.status && document.uri.scheme === "file" && drawSoon(),
    ),
    vscode.workspace.onDidChangeConfiguration(
      (change) => change.affectsConfiguration("dlight") && drawSoon(),
    ),
    ...decorations.values(),
    { dispose: () => clearTimeout(timer) },
  );
}

/** The tint is faint, since hints are grey and must stay legible on it; the edge makes up for that. */
function decorationFor(level: number): vscode.TextEditorDecorationType {
  const mark = new vscode.ThemeColor(level >= 4 ? "dlight.hotMark" : "dlight.warmMark");
  return vscode.window.createTextEditorDecorationType({
    isWholeLine: true,
    rangeBehavior: vscode.DecorationRangeBehavior.ClosedClosed,
    backgroundColor: new vscode.ThemeColor(`dlight.heat${level}Background`),
    borderColor: mark,
    borderStyle: "solid",
    borderWidth: `0 0 0 ${level >= 3 ? 3 : 0}px`,
    overviewRulerColor: mark,
    overviewRulerLane: vscode.OverviewRulerLane.Center,
  });
}
