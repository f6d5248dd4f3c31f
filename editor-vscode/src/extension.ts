// The entry point: binds each command to its module. No process starts until there is something to show.

import * as vscode from "vscode";
import { profileConfiguration, registerDebugType } from "./debugging";
import { openExperiment, switchMetric } from "./experiments";
import { showHeat } from "./heat";
import { Instruments } from "./instruments";
import { pickCaller, pickHotLine, stepToHotLine } from "./navigation";
import { Navigator } from "./navigator";
import { showPage, showScope } from "./page";
import { showError } from "./plainText";
import type { Listing } from "./protocol";
import { Recording } from "./recording";
import { Server } from "./server";
import { startWhenNeeded } from "./startup";
import { showStatus } from "./statusBar";
import { pickProcess } from "./targetPicker";

let activeServer: Server | undefined;

export function activate(context: vscode.ExtensionContext): void {
  const server = new Server(context.extension);
  const instruments = new Instruments(server, context.workspaceState);
  const recording = new Recording(server, instruments);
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
    command("trace", (argument: object) => recording.trace(argument)),
    command("watch", () => recording.watch()),
    command("stopWatching", () => server.execute("dlight.watch", { watching: false })),
    command("profileConfiguration", () => profileConfiguration(instruments)),
    command("pickProcess", async () => (await pickProcess(server))?.toString()),
    command("chooseInstruments", () => instruments.choose()),
    command("newInstrument", () => instruments.create()),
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
    ...(["setBaseline", "replay", "merge", "rename", "saveAs", "delete"] as const).map((name) =>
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
    recording,
    registerDebugType(context.extension, server, instruments),
    showHeat(server),
    showStatus(server),
    showScope(server),
    startWhenNeeded(server),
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
