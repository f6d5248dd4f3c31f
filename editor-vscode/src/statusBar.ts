// Shows the server's status: the Record/Stop button, the metric on show, and the keys that menus depend on.

import * as vscode from "vscode";
import { withoutIcons } from "./plainText";
import type { Status } from "./protocol";
import type { Server } from "./server";

export function showStatus(server: Server): vscode.Disposable {
  const button = createItem("record", "dlight Record", 2);
  const metric = createItem("metric", "dlight Metric", 1);
  const watch = createItem("watch", "dlight Watch", 1.5);
  const context = new Map<string, unknown>();

  function draw(status: Status | undefined): void {
    drawButton(button, status);
    drawMetric(metric, status);
    drawWatch(watch, status);
    const state = status?.state ?? "idle";
    const keys = {
      state,
      busy: state !== "idle",
      hasExperiment: Boolean(status?.experiment),
      watching: Boolean(status?.watching),
    };
    for (const [key, value] of Object.entries(keys)) {
      if (context.get(key) !== value) vscode.commands.executeCommand("setContext", `dlight.${key}`, value);
      context.set(key, value);
    }
  }

  draw(undefined);
  if (vscode.workspace.workspaceFolders) button.show();
  return vscode.Disposable.from(button, watch, metric, server.onStatus(draw));
}

function createItem(id: string, name: string, priority: number): vscode.StatusBarItem {
  const item = vscode.window.createStatusBarItem(id, vscode.StatusBarAlignment.Left, priority);
  item.name = name;
  return item;
}

function drawButton(item: vscode.StatusBarItem, status: Status | undefined): void {
  if (!status || status.state === "idle") {
    item.text = `$(record) Record${status?.root ? ` in ${withoutIcons(status.root)}` : ""}`;
    item.tooltip = ["Build and record with dlight", status?.disk && `On disk: ${status.disk}`]
      .filter(Boolean)
      .join("\n");
    item.command = "dlight.record";
    item.backgroundColor = undefined;
    return;
  }
  const time = formatClock(status.elapsed);
  item.text = {
    building: `$(loading~spin) Building ${withoutIcons(status.program ?? "")}`,
    recording: `$(debug-stop) Stop ${time}`,
    paused: `$(debug-stop) Stop ${time} (paused)`,
  }[status.state];
  item.tooltip = status.state === "building" ? "Cancel the build" : `Stop recording ${status.program ?? ""}`;
  item.command = "dlight.stop";
  item.backgroundColor = new vscode.ThemeColor("statusBarItem.warningBackground");
}

function drawWatch(item: vscode.StatusBarItem, status: Status | undefined): void {
  item.text = `$(eye) Watching ${withoutIcons(status?.watching ?? "")}`;
  item.tooltip = "Records after each rebuild. Click to stop watching.";
  item.command = "dlight.stopWatching";
  if (status?.watching) item.show();
  else item.hide();
}

function drawMetric(item: vscode.StatusBarItem, status: Status | undefined): void {
  const metric = status?.metrics.find(({ name }) => name === status.metric);
  if (!status || !metric) {
    item.hide();
    return;
  }
  item.text = `$(${status.showing ? "flame" : "eye-closed"}) ${withoutIcons(metric.name)} ${metric.total}`;
  if (status.baseline?.compared) item.text += ` · ${status.baseline.summary}`;
  item.tooltip = status.showing ? `${metric.description}\nClick to switch the metric` : "Show costs";
  item.command = status.showing ? "dlight.metric" : "dlight.toggle";
  item.show();
}

function formatClock(seconds: number): string {
  return `${Math.floor(seconds / 60)}:${String(Math.floor(seconds % 60)).padStart(2, "0")}`;
}
