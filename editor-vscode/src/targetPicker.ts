// Asks what to record: one of the server's targets, a command line, or a running process.

import * as vscode from "vscode";
import { withoutIcons } from "./plainText";
import { activeFile } from "./program";
import type { Subject, Target, Targets } from "./protocol";
import type { Server } from "./server";

const ICONS: Record<string, string> = {
  "dlight.toml": "target",
  "Current file": "file-code",
  "launch.json": "debug-alt",
  Executable: "file-binary",
};

/** A command line that the user types is saved as a target. */
export async function pickTarget(server: Server, title: string): Promise<Subject | undefined> {
  const choice = await showPicker(title, server.request("dlight/targets", activeFile()));
  if (!choice || choice.subject) return choice?.subject;
  const commandLine = choice.typed ?? (await askForCommandLine());
  return commandLine?.trim() ? server.execute("dlight.saveTarget", { commandLine }) : undefined;
}

export async function pickProcess(server: Server): Promise<number | undefined> {
  const items = (await server.request("dlight/processes", {})).map(({ pid, name, commandLine }) => ({
    pid,
    label: withoutIcons(name),
    description: String(pid),
    detail: withoutIcons(commandLine),
  }));
  const choice = await vscode.window.showQuickPick(items, {
    title: "Attach to Process",
    placeHolder: "Select a process. It runs on after you stop recording.",
    matchOnDescription: true,
    matchOnDetail: true,
  });
  return choice?.pid;
}

interface TargetItem extends vscode.QuickPickItem {
  subject?: Subject;
  typed?: string;
}

/** Opens at once, since finding the targets of a large workspace takes a moment. */
function showPicker(title: string, targets: Promise<Targets>): Promise<TargetItem | undefined> {
  const picker = vscode.window.createQuickPick<TargetItem>();
  picker.title = title;
  picker.placeholder = "Select a target, or type a command with its arguments";
  picker.matchOnDescription = true;
  picker.ignoreFocusOut = true;
  picker.busy = true;
  picker.show();
  return new Promise<TargetItem | undefined>((resolve, reject) => {
    picker.onDidHide(() => resolve(undefined));
    targets.then((found) => {
      const items = targetItems(found);
      const fill = () => {
        picker.items = [...items, commandItem(picker.value)];
      };
      fill();
      picker.busy = false;
      const last = items.find(({ picked }) => picked);
      if (last && !picker.value) picker.activeItems = [last];
      picker.onDidChangeValue(fill);
      // The row may be from before the last keystroke.
      picker.onDidAccept(() =>
        resolve(picker.selectedItems.find(({ subject }) => subject) ?? commandItem(picker.value)),
      );
    }, reject);
  }).finally(() => picker.dispose());
}

function targetItems({ targets, last }: Targets): TargetItem[] {
  const kind = vscode.QuickPickItemKind.Separator;
  const heading = (target?: Target) => [target?.root, target?.kind].filter(Boolean).join(" · ");
  const items = targets.flatMap((target, index): TargetItem[] => [
    ...(heading(target) === heading(targets[index - 1]) ? [] : [{ label: heading(target), kind }]),
    {
      label: `$(${ICONS[target.kind] ?? "package"}) ${withoutIcons(target.name)}`,
      description: target.detail === target.name ? "" : withoutIcons(target.detail),
      subject: target.record,
      picked: target.name === last,
    },
  ]);
  return [...items, { label: "", kind }];
}

function commandItem(typed: string): TargetItem {
  return typed.trim()
    ? { label: "$(terminal) Run", description: withoutIcons(typed), alwaysShow: true, typed }
    : { label: "$(terminal) Type a Command…" };
}

function askForCommandLine(): Thenable<string | undefined> {
  return vscode.window.showInputBox({
    title: "Command to Record",
    prompt: "As in a shell at the workspace's root. It is saved in dlight.toml.",
    placeHolder: "./build/app input.txt",
    ignoreFocusOut: true,
  });
}
