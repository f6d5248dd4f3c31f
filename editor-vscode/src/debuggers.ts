// Rewrites other extensions' gdb and lldb launch configurations for the adapters that dlight can stand in front of.

import { readdirSync } from "node:fs";
import { delimiter } from "node:path";
import * as vscode from "vscode";

type Configuration = vscode.DebugConfiguration;

/** What every debugger's launch comes down to. */
interface Launch {
  program: string;
  args: string[];
  cwd: string;
  env: [string, string][];
  sourceMap: [string, string][];
  stopsAtEntry: boolean;
}

export function canProfile({ type, request }: Configuration): boolean {
  return request === "launch" && ["cppdbg", "gdb", "lldb", "lldb-dap"].includes(type);
}

export function profiled(original: Configuration): Configuration {
  const given = { ...original, ...original.linux };
  const { name, preLaunchTask, postDebugTask } = given;
  const own = { type: "dlight", request: "launch", name: `Profile ${name}`, preLaunchTask, postDebugTask };
  if (given.type === "lldb-dap") {
    return { ...given, ...own, debugger: [given.debugAdapterExecutable ?? findLldbDap()] };
  }
  const usesLldb = given.type === "lldb" || given.MIMode === "lldb";
  return { ...own, ...(usesLldb ? forLldb : forGdb)(readLaunch(given), given) };
}

function readLaunch(given: Configuration): Launch {
  const program = given.program ?? given.target;
  if (typeof program !== "string")
    throw new Error(`the configuration "${given.name}" names no program; give it one`);
  const args: string | string[] = given.args ?? given.arguments ?? [];
  const variables: { name: string; value: string }[] = Array.isArray(given.environment)
    ? given.environment
    : [];
  const folders = Object.entries(given.sourceFileMap ?? given.sourceMap ?? given.pathSubstitutions ?? {});
  return {
    program,
    args: typeof args === "string" ? splitWords(args) : args,
    cwd: given.cwd ?? `\${workspaceFolder}`,
    env: [
      ...variables.map(({ name, value }): [string, string] => [name, value]),
      ...Object.entries<string>(given.env ?? {}),
    ],
    sourceMap: folders.filter((entry): entry is [string, string] => typeof entry[1] === "string"),
    stopsAtEntry: Boolean(given.stopAtEntry ?? given.stopOnEntry ?? given.stopAtBeginningOfMainSubprogram),
  };
}

/** Variables go by commands, since the `env` of gdb's adapter would replace the whole environment. */
function forGdb({ program, args, cwd, env, sourceMap, stopsAtEntry }: Launch, given: Configuration): object {
  const commands = [
    ...env.map(([name, value]) => `set environment ${name}=${value}`),
    ...sourceMap.map(
      (folders) => `set substitute-path ${folders.map((path) => JSON.stringify(path)).join(" ")}`,
    ),
  ];
  const gdb = setting("gdbPath") || (given.miDebuggerPath ?? given.gdbpath ?? "gdb");
  const command = [gdb, "-q", "-i", "dap", ...commands.flatMap((text) => ["-iex", text])];
  return { debugger: command, program, args, cwd, stopAtBeginningOfMainSubprogram: stopsAtEntry };
}

function forLldb(
  { env, stopsAtEntry, ...same }: Launch,
  { initCommands, preRunCommands }: Configuration,
): object {
  const variables = env.map(([name, value]) => `${name}=${value}`);
  return {
    debugger: [findLldbDap()],
    ...same,
    env: variables,
    stopOnEntry: stopsAtEntry,
    initCommands,
    preRunCommands,
  };
}

/** Debian and Ubuntu install it only with its version in the name. */
function findLldbDap(): string {
  const names = (process.env.PATH ?? "").split(delimiter).flatMap((folder) => {
    try {
      return readdirSync(folder).filter((name) => /^lldb-dap(-\d+)?$/.test(name));
    } catch {
      return [];
    }
  });
  return (
    setting("lldbDapPath") || (names.includes("lldb-dap") ? undefined : names.sort().at(-1)) || "lldb-dap"
  );
}

function setting(name: string): string | undefined {
  return vscode.workspace.getConfiguration("dlight").get(name);
}

function splitWords(line: string): string[] {
  const words = line.match(/(?:"[^"]*"|'[^']*'|\\.|\S)+/g) ?? [];
  return words.map((word) => word.replace(/"([^"]*)"|'([^']*)'|\\(.)/g, "$1$2$3"));
}
