// Real Neovim in a terminal, with a socket for keys and questions.

import { execFileSync } from "node:child_process";
import { mkdtempSync } from "node:fs";
import { basename, join } from "node:path";
import { dlight, eventually, repository } from "./project.mjs";
import { startInTerminal } from "./terminal.mjs";

/** With the checkout's plugin and program, and the configuration of init.lua. */
export async function startNeovim(project, file, ...options) {
  const env = { DLIGHT_BINARY: dlight, DLIGHT_REPOSITORY: repository, ...project.env };
  const init = join(import.meta.dirname, "init.lua");
  const neovim = launchNeovim({ ...project, env }, "-u", init, ...options, file);
  await neovim.shows(new RegExp(`${basename(file)} line`));
  await eventually(() => neovim.lua("assert(vim.v.vim_did_enter == 1)"));
  return neovim;
}

export function launchNeovim(project, ...options) {
  const socket = join(mkdtempSync(join(project.scratch, "neovim-")), "socket");
  const remote = (...words) =>
    execFileSync("nvim", ["--clean", "--headless", "--server", socket, ...words], {
      env: project.env,
      encoding: "utf8",
      timeout: 60_000,
    });
  /** Keys in Vim's notation. They bypass the terminal, which would guess at Escape by timing. */
  const press = (keys) => remote("--remote-send", keys);
  return {
    ...startInTerminal(project, "nvim", "-n", "--listen", socket, ...options),
    press,
    command: (text) => press(`<C-\\><C-N>:${text}<CR>`),
    lua: (expression) =>
      JSON.parse(remote("--remote-expr", `luaeval('vim.json.encode(${expression.replaceAll("'", "''")})')`)),
  };
}
