// Runs the recorder in a terminal that stays open afterwards.

import { mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import * as vscode from "vscode";
import type { RunInTerminal } from "./protocol";

export class RecorderTerminal {
  private terminal?: vscode.Terminal;

  // The command goes through a file, since VS Code expands `${…}` in a terminal's arguments and environment.
  async run(request: RunInTerminal): Promise<{ processId: number }> {
    const folder = await mkdtemp(join(tmpdir(), "dlight-"));
    try {
      const scriptPath = join(folder, "record");
      const pidPath = join(folder, "pid");
      await writeFile(pidPath, "");
      await writeFile(scriptPath, script(request, pidPath));
      const terminal = this.replaceTerminal(scriptPath);
      while (!terminal.exitStatus) {
        const pid = await readFile(pidPath, "utf8");
        if (pid.endsWith("\n")) return { processId: Number(pid) };
        await sleep(10);
      }
      throw new Error("the terminal closed before the recording started");
    } finally {
      await rm(folder, { recursive: true, force: true });
    }
  }

  private replaceTerminal(scriptPath: string): vscode.Terminal {
    const previous = this.terminal;
    this.terminal = vscode.window.createTerminal({
      name: "dlight",
      iconPath: new vscode.ThemeIcon("record"),
      shellPath: "/bin/sh",
      shellArgs: [scriptPath],
      isTransient: true,
      // Extensions that type into each new terminal, to activate an environment, pass over hidden ones.
      hideFromUser: true,
    });
    this.terminal.show(true);
    // Closing the panel's only terminal would close the panel, so wait for the new one.
    this.terminal.processId.then(() => previous?.dispose());
    return this.terminal;
  }
}

/** Ctrl-C is for the recorder and its target; input that the target left unread must not close the terminal. */
function script({ command, cwd, env }: RunInTerminal, pidPath: string): string {
  const variables = Object.entries(env).map(([name, value]) => `export ${quote(`${name}=${value}`)}`);
  return String.raw`
    trap : INT QUIT
    ${variables.join("\n")}
    cd ${quote(cwd)} && /bin/sh -c 'echo $$ >"$0"; exec "$@"' ${[pidPath, ...command].map(quote).join(" ")}
    printf '\033[2m[Exited with status %d]\033[0m\033[?25l' $?
    trap '' INT QUIT TSTP
    stty -echo
    exec sleep infinity
  `;
}

function quote(word: string): string {
  return `'${word.replaceAll("'", "'\\''")}'`;
}
