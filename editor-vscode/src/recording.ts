// Starting a recording: asks what to run or attach to, and with which instruments.

import * as vscode from "vscode";
import { showError, withoutIcons } from "./plainText";
import type { Targets } from "./protocol";
import type { Server } from "./server";

export class Recording {
  constructor(
    private readonly server: Server,
    private readonly memory: vscode.Memento,
  ) {}

  /** `argument` is that of the server's `dlight.record`, as a key binding may give it. */
  async record(argument: object): Promise<void> {
    await this.server.followActiveFolder();
    // Outside the `try`: another target is no cure for a server that does not start.
    await this.server.start();
    let needsTarget: boolean | undefined;
    try {
      ({ needsTarget } = await this.server.execute("dlight.record", { ...this.choice(), ...argument }));
    } catch (error) {
      needsTarget = Boolean(await showError(error, "Record Another Target…"));
    }
    if (needsTarget) await this.chooseTarget();
  }

  async chooseTarget(): Promise<void> {
    await this.server.followActiveFolder();
    const choice = await pickTarget(await this.server.request("dlight/targets", {}));
    const target = choice && (await this.saveIfNew(choice));
    if (target) await this.record({ target });
  }

  async attach(): Promise<void> {
    await this.server.followActiveFolder();
    const items = (await this.server.request("dlight/processes", {})).map(({ pid, name, commandLine }) => ({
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
    if (choice) await this.record({ pid: choice.pid });
  }

  async chooseInstruments(): Promise<void> {
    const chosen = this.choice()?.instruments;
    const items = (await this.server.request("dlight/instruments", {})).map((instrument) => ({
      name: instrument.name,
      label: withoutIcons(instrument.name),
      description: withoutIcons(instrument.description),
      picked: chosen?.length ? chosen.includes(instrument.name) : instrument.default,
    }));
    const picked = await vscode.window.showQuickPick(items, {
      title: "Instruments for the Next Recordings",
      placeHolder: "With none selected, each target uses its own",
      canPickMany: true,
    });
    if (!picked) return;
    const instruments = picked.map(({ name }) => name);
    const counters = instruments.includes("counters") ? await this.pickCounters() : [];
    if (counters) await this.memory.update("choice", { instruments, counters } satisfies Choice);
  }

  private async pickCounters(): Promise<string[] | undefined> {
    const chosen = this.choice()?.counters;
    const names = await this.server.request("dlight/counters", {});
    const picked = await vscode.window.showQuickPick(
      names.map((label) => ({ label, picked: chosen?.includes(label) })),
      { title: "Counters", placeHolder: "With none selected, the usual ones", canPickMany: true },
    );
    return picked?.map(({ label }) => label);
  }

  private choice(): Choice | undefined {
    return this.memory.get("choice");
  }

  private async saveIfNew({ target, program, typed }: TargetItem): Promise<string | undefined> {
    if (target) return target;
    const commandLine = typed ?? (await askForArguments(program ? `${program} ` : ""));
    if (!commandLine?.trim()) return undefined;
    return (await this.server.execute("dlight.saveTarget", { commandLine })).target;
  }
}

/** What the user's recordings in this workspace use. */
interface Choice {
  instruments: string[];
  counters: string[];
}

/** A saved target, a program that may need arguments, or a whole command line. */
interface TargetItem extends vscode.QuickPickItem {
  target?: string;
  program?: string;
  typed?: string;
}

function pickTarget({ saved, found }: Targets): Promise<TargetItem | undefined> {
  const kind = vscode.QuickPickItemKind.Separator;
  const items: TargetItem[] = [
    { label: "dlight.toml", kind },
    ...saved.map(({ name, commandLine }) => ({
      label: `$(target) ${withoutIcons(name)}`,
      description: withoutIcons(commandLine),
      target: name,
    })),
    { label: "programs", kind },
    ...found.map(({ path, commandLine }) => ({
      label: `$(file-binary) ${withoutIcons(path)}`,
      program: commandLine,
    })),
    { label: "", kind },
  ];
  const commandItem = (typed: string): TargetItem =>
    typed.trim()
      ? { label: "$(terminal) Run", description: withoutIcons(typed), alwaysShow: true, typed }
      : { label: "$(terminal) Type a Command…" };

  const picker = vscode.window.createQuickPick<TargetItem>();
  picker.title = "What to Record";
  picker.placeholder = "Select a program, or type a command with its arguments";
  picker.items = [...items, commandItem("")];
  picker.onDidChangeValue((typed) => {
    picker.items = [...items, commandItem(typed)];
  });
  picker.show();
  return new Promise<TargetItem | undefined>((resolve) => {
    picker.onDidAccept(() => resolve(picker.selectedItems[0] ?? commandItem(picker.value)));
    picker.onDidHide(() => resolve(undefined));
  }).finally(() => picker.dispose());
}

function askForArguments(value: string): Thenable<string | undefined> {
  return vscode.window.showInputBox({
    title: "Command to Record",
    prompt: "Add any arguments. The command is saved in dlight.toml.",
    value,
    valueSelection: [value.length, value.length],
    ignoreFocusOut: true,
  });
}
