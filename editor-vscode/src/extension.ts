// The entry point: binds each command to its module. No process starts until there is something to show.

import * as vscode from "vscode";
import { openExperiment, startOnceRecorded, switchMetric } from "./experiments";
import { showHeat } from "./heat";
import { pickCaller, pickHotLine, stepToHotLine } from "./navigation";
import { showError } from "./plainText";
import { Recording } from "./recording";
import { Server } from "./server";
import { showStatus } from "./statusBar";

let activeServer: Server | undefined;

export function activate(context: vscode.ExtensionContext): void {
  const server = new Server(context.asAbsolutePath("bin/dlight"));
  const recording = new Recording(server, context.workspaceState);
  const restart = () => server.stop().then(() => server.start());
  activeServer = server;

  context.subscriptions.push(
    // The title bar passes the editor's file, which is no argument for the server.
    command("record", (argument?: object) =>
      recording.record(argument instanceof vscode.Uri ? {} : (argument ?? {})),
    ),
    command("chooseTarget", () => recording.chooseTarget()),
    command("chooseInstruments", () => recording.chooseInstruments()),
    ...(["stop", "pause", "resume", "snapshot", "toggle"] as const).map((name) =>
      command(name, () => server.execute(`dlight.${name}`, {})),
    ),
    command("hotLines", () => pickHotLine(server)),
    command("nextHotLine", () => stepToHotLine(server, 1)),
    command("previousHotLine", () => stepToHotLine(server, -1)),
    command("showCallers", pickCaller),
    command("metric", () => switchMetric(server)),
    command("open", (file?: vscode.Uri) => openExperiment(server, file)),
    command("restart", restart),
    vscode.workspace.onDidChangeConfiguration((change) => {
      if (change.affectsConfiguration("dlight.path") && server.status) restart().catch(showError);
    }),
    server,
    showHeat(server),
    showStatus(server),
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
