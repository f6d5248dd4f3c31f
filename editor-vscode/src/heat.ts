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

function decorationFor(level: number): vscode.TextEditorDecorationType {
  return vscode.window.createTextEditorDecorationType({
    isWholeLine: true,
    rangeBehavior: vscode.DecorationRangeBehavior.ClosedClosed,
    backgroundColor: new vscode.ThemeColor(`dlight.heat${level}Background`),
    overviewRulerColor: new vscode.ThemeColor(`dlight.overviewRuler${level >= 4 ? "Hot" : "Warm"}Foreground`),
    overviewRulerLane: vscode.OverviewRulerLane.Center,
  });
}
