// Choosing what is on show: which experiment, and which of its metrics.

import * as vscode from "vscode";
import { withoutIcons } from "./plainText";
import { activeFolder } from "./program";
import type { Server } from "./server";

export async function openExperiment(server: Server, file?: vscode.Uri): Promise<void> {
  const shown = server.status?.experiment;
  file ??= (
    await vscode.window.showOpenDialog({
      title: "Open Experiment",
      defaultUri: shown ? vscode.Uri.file(shown) : activeFolder()?.uri,
      filters: { "Experiments and other tools' profiles": ["*"] },
    })
  )?.[0];
  if (file) await server.execute("dlight.open", { path: file.fsPath });
}

export async function switchMetric(server: Server): Promise<void> {
  const { metrics, metric } = await server.request("dlight/status", {});
  if (!metrics.length) throw new Error("there are no metrics yet; press Record first");
  const items = metrics.map(({ name, total, description }) => ({
    name,
    label: `$(${name === metric ? "check" : "blank"}) ${withoutIcons(name)}`,
    description: withoutIcons(`${total} · ${description}`),
  }));
  const choice = await vscode.window.showQuickPick(items, {
    placeHolder: "Select the metric that lines show",
  });
  if (choice) await server.execute("dlight.metric", { name: choice.name });
}
