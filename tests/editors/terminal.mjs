// A program in a terminal of tmux: keys go in, the screen comes out.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdtempSync } from "node:fs";
import { join } from "node:path";
import { eventually } from "./project.mjs";

export function startInTerminal({ scratch, root, env }, ...command) {
  const socket = join(mkdtempSync(join(scratch, "tmux-")), "socket");
  const options = { env, cwd: root, encoding: "utf8", timeout: 60_000 };
  const tmux = (...words) => execFileSync("tmux", ["-u", "-f", "/dev/null", "-S", socket, ...words], options);
  tmux("new-session", "-d", "-x", "150", "-y", "70", ...command);

  const screen = (...flags) => tmux("capture-pane", "-p", ...flags);
  return {
    screen,
    /** Types into the terminal, which works at a prompt too. */
    answer: (text) => tmux("send-keys", "-l", "--", `${text}\r`),
    shows: (pattern) =>
      eventually(() => pattern.exec(screen()) ?? assert.fail(`no ${pattern} in\n${screen()}`)),
    hides: (pattern) => eventually(() => assert.doesNotMatch(screen(), pattern)),
  };
}
