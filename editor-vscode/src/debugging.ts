// The debug type: runs `dlight dap`, and fills in what a configuration leaves out.

import { basename } from "node:path";
import * as vscode from "vscode";
import { canProfile, profiled } from "./debuggers";
import type { Instruments } from "./instruments";
import { showError, withoutIcons } from "./plainText";
import { activeFile, activeFolder, findProgram } from "./program";
import type { Subject } from "./protocol";
import type { Server } from "./server";
import { pickTarget } from "./targetPicker";

const RECORD = { type: "dlight", request: "launch", name: "Record", console: "integratedTerminal" };
const REPLAY = {
  type: "dlight",
  request: "launch",
  name: "Step through the newest experiment",
  experiment: "",
};

export function registerDebugType(
  extension: vscode.Extension<unknown>,
  server: Server,
  instruments: Instruments,
): vscode.Disposable {
  /** Without a launch.json, F5 gives an empty configuration. */
  async function complete(given: vscode.DebugConfiguration): Promise<vscode.DebugConfiguration | undefined> {
    // The adapter's hints and selection come through the language server.
    await server.start();
    const configuration = given.request ? given : { ...RECORD, ...instruments.choice };
    if (["program", "target", "pid", "experiment", "debugger"].some((key) => key in given)) return given;
    const subject = await usualSubject(server);
    return subject && { ...configuration, ...subject };
  }

  async function offer(): Promise<vscode.DebugConfiguration[]> {
    const { targets } = await server.request("dlight/targets", activeFile());
    return [...targets.map(({ name, record }) => ({ ...RECORD, name: `Record ${name}`, ...record })), REPLAY];
  }

  return vscode.Disposable.from(
    vscode.debug.registerDebugAdapterDescriptorFactory("dlight", {
      createDebugAdapterDescriptor: ({ workspaceFolder = activeFolder() }) =>
        new vscode.DebugAdapterExecutable(findProgram(extension), ["dap"], {
          cwd: workspaceFolder?.uri.fsPath,
        }),
    }),
    vscode.debug.registerDebugConfigurationProvider("dlight", {
      resolveDebugConfiguration: (_, given) => complete(given).catch((error) => void showError(error)),
    }),
    vscode.debug.registerDebugConfigurationProvider(
      "dlight",
      { provideDebugConfigurations: offer },
      vscode.DebugConfigurationProviderTriggerKind.Dynamic,
    ),
  );
}

export async function replay(experiment: string): Promise<void> {
  const name = basename(experiment, ".dlight");
  await vscode.debug.startDebugging(activeFolder(), { ...REPLAY, name, experiment });
}

/** Debugs a gdb or lldb configuration of launch.json with dlight in front. The file stays as it is. */
export async function profileConfiguration(instruments: Instruments): Promise<void> {
  const folders = vscode.workspace.workspaceFolders ?? [];
  const items = folders.flatMap((folder) =>
    vscode.workspace
      .getConfiguration("launch", folder)
      .get<vscode.DebugConfiguration[]>("configurations", [])
      .filter(canProfile)
      .map((configuration) => ({
        label: withoutIcons(configuration.name),
        description: withoutIcons(
          folders.length > 1 ? `${configuration.type} · ${folder.name}` : configuration.type,
        ),
        configuration,
        folder,
      })),
  );
  if (!items.length) {
    throw new Error(
      "launch.json has no launch configuration of the type cppdbg, gdb, lldb or lldb-dap; add one first",
    );
  }
  const choice =
    items.length === 1
      ? items[0]
      : await vscode.window.showQuickPick(items, {
          title: "Profile Between Breakpoints",
          placeHolder: "Select a configuration. Each stop shows the costs since the last.",
        });
  if (!choice) return;
  const chosen = instruments.choice?.instruments;
  const configuration = { ...profiled(choice.configuration), ...(chosen?.length && { instruments: chosen }) };
  await vscode.debug.startDebugging(choice.folder, configuration);
}

async function usualSubject(server: Server): Promise<Subject | undefined> {
  const { targets, last } = await server.request("dlight/targets", activeFile());
  const usual = targets.length === 1 ? targets[0] : targets.find(({ name }) => name === last);
  return usual?.record ?? pickTarget(server, "What to Record");
}
