// Real Neovim in a terminal of tmux: keys go in, the screen comes out.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdtempSync } from "node:fs";
import { dirname, join } from "node:path";
import { dlight, eventually, repository } from "./project.mjs";

export async function startNeovim(project, file, ...options) {
  const sockets = mkdtempSync(join(project.scratch, "neovim-"));
  const env = {
    ...project.env,
    PATH: `${dirname(dlight)}:${process.env.PATH}`,
    DLIGHT_REPOSITORY: repository,
  };
  const run = (program, ...words) =>
    execFileSync(program, words, { env, cwd: project.root, encoding: "utf8", timeout: 60_000 });
  const tmux = (...words) => run("tmux", "-u", "-f", "/dev/null", "-S", join(sockets, "tmux"), ...words);
  const socket = join(sockets, "nvim");
  const init = join(import.meta.dirname, "init.lua");
  tmux(
    "new-session",
    "-d",
    "-x",
    "150",
    "-y",
    "70",
    "nvim",
    "-n",
    "-u",
    init,
    "--listen",
    socket,
    ...options,
    file,
  );

  const neovim = {
    screen: () => tmux("capture-pane", "-p"),
    /** Keys in Vim's notation. They bypass the terminal, which would guess at Escape by timing. */
    press: (keys) => run("nvim", "--clean", "--headless", "--server", socket, "--remote-send", keys),
    command: (text) => neovim.press(`<C-\\><C-N>:${text}<CR>`),
    /** Types into the terminal, which works at a prompt too. */
    answer: (text) => tmux("send-keys", "-l", "--", `${text}\r`),
    lua(expression) {
      const call = `luaeval('vim.json.encode(${expression.replaceAll("'", "''")})')`;
      return JSON.parse(run("nvim", "--clean", "--headless", "--server", socket, "--remote-expr", call));
    },
    shows: (pattern) =>
      eventually(() => pattern.exec(neovim.screen()) ?? assert.fail(`no ${pattern} in\n${neovim.screen()}`)),
    hides: (pattern) => eventually(() => assert.doesNotMatch(neovim.screen(), pattern)),
  };
  await neovim.shows(new RegExp(file));
  return neovim;
}
