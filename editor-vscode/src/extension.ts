// The entry point: binds each command to its module. No process starts until there is something to show.

import * as vscode from "vscode";
import { openExperiment, startOnceRecorded, switchMetric } from "./experiments";
import { showHeat } from "./heat";
import { pickCaller, pickHotLine, stepToHotLine } from "./navigation";
import { Navigator } from "./navigator";
import { showPage, showScope } from "./page";
import { showError } from "./plainText";
import type { Listing } from "./protocol";
import { Recording } from "./recording";
import { Server } from "./server";
import { showStatus } from "./statusBar";

let activeServer: Server | undefined;

export function activate(context: vscode.ExtensionContext): void {
  const server = new Server(context.asAbsolutePath("bin/dlight"));
  const recording = new Recording(server, context.workspaceState);
  const navigator = new Navigator(server);
  const restart = () => server.stop().then(() => server.start());
  activeServer = server;

  context.subscriptions.push(
    // The title bar passes the editor's file, which is no argument for the server.
    command("record", (argument?: object) =>
      recording.record(argument instanceof vscode.Uri ? {} : (argument ?? {})),
    ),
    command("chooseTarget", () => recording.chooseTarget()),
    command("attach", () => recording.attach()),
    command("chooseInstruments", () => recording.chooseInstruments()),
    ...(["stop", "pause", "resume", "snapshot", "toggle", "clearScope"] as const).map((name) =>
      command(name, () => server.execute(`dlight.${name}`, {})),
    ),
    command("view", () => showPage(server)),
    command("hotLines", () => pickHotLine(server)),
    command("nextHotLine", () => stepToHotLine(server, 1)),
    command("previousHotLine", () => stepToHotLine(server, -1)),
    command("showCallers", pickCaller),
    command("metric", () => switchMetric(server)),
    command("open", (file?: vscode.Uri) => openExperiment(server, file)),
    ...(["setBaseline", "merge", "rename", "saveAs", "delete"] as const).map((name) =>
      command(name, (row?: Listing) => navigator[name](row)),
    ),
    command("compareWithPrevious", () => server.execute("dlight.baseline", { previous: true })),
    command("stopComparing", () => server.execute("dlight.baseline", {})),
    command("restart", restart),
    vscode.workspace.onDidChangeConfiguration((change) => {
      if (change.affectsConfiguration("dlight.path") && server.status) restart().catch(showError);
    }),
    server,
    navigator,
    showHeat(server),
    showStatus(server),
    showScope(server),
    startOnceRecorded(server),
  );
}

export async function deactivate(): Promise<void> {
  await activeServer?.stop();
}

function command<Argument>(name: string, run: (argument: Argument) => Promise<unknown>): vscode.Disposable {
  return vscode.commands.registerCommand(`dlight.${name}`, (argument) =>
    run(argument).catch((error) => void showError(error)),
  );
}
