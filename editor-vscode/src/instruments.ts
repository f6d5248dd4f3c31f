// What recordings measure: the user's choice of instruments and counters, and writing a new instrument.

import * as vscode from "vscode";
import { withoutIcons } from "./plainText";
import type { Server } from "./server";

/** What the user's recordings in this workspace use. */
export interface Choice {
  instruments: string[];
  counters: string[];
}

export class Instruments {
  constructor(
    private readonly server: Server,
    private readonly memory: vscode.Memento,
  ) {}

  get choice(): Choice | undefined {
    return this.memory.get("choice");
  }

  async choose(): Promise<void> {
    const chosen = this.choice?.instruments;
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
      ignoreFocusOut: true,
    });
    if (!picked) return;
    const instruments = picked.map(({ name }) => name);
    const counters = instruments.includes("counters") ? await this.pickCounters() : [];
    if (counters) await this.memory.update("choice", { instruments, counters } satisfies Choice);
  }

  /** The server writes the file, and opens it. */
  async create(): Promise<void> {
    const name = await vscode.window.showInputBox({
      title: "New Instrument",
      prompt: "Its name. A template is written to the workspace's dlets folder.",
      placeHolder: "slow-queries",
      ignoreFocusOut: true,
    });
    if (name !== undefined) await this.server.execute("dlight.newInstrument", name ? { name } : {});
  }

  private async pickCounters(): Promise<string[] | undefined> {
    const chosen = this.choice?.counters;
    const names = await this.server.request("dlight/counters", {});
    const picked = await vscode.window.showQuickPick(
      names.map((label) => ({ label, picked: chosen?.includes(label) })),
      {
        title: "Counters",
        placeHolder: "With none selected, the usual ones",
        canPickMany: true,
        ignoreFocusOut: true,
      },
    );
    return picked?.map(({ label }) => label);
  }
}
