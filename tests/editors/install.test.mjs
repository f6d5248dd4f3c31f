// Follows docs/install.md in an empty home folder: each way of installing must reach hints. Slow, so not run by default.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import fs from "node:fs";
import { homedir } from "node:os";
import { dirname, join } from "node:path";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import { launchNeovim } from "./neovim.mjs";
import { createProject, repository } from "./project.mjs";
import { startInTerminal } from "./terminal.mjs";
import { startVsCode } from "./vscode.mjs";

assert.notEqual(process.getuid(), 0, "run this as an ordinary user");

const HINT = /[;{)] +\d+% [\d.]+m?s/;
let packages;

test("cargo install --git reaches hints in Helix", async (context) => {
  const user = newUser(context);
  // The toolchain, the downloads and the objects are kept; the program goes to the empty home.
  user.shell(fromManual("install.md", "cargo install"), {
    CARGO_HOME: process.env.CARGO_HOME ?? join(homedir(), ".cargo"),
    RUSTUP_HOME: process.env.RUSTUP_HOME ?? join(homedir(), ".rustup"),
    CARGO_INSTALL_ROOT: join(user.home, ".local"),
    CARGO_TARGET_DIR: join(repository, "target/installed"),
    HOME: homedir(),
  });
  await recordAndOpenInHelix(user);
});

test("the tarball reaches hints in Helix, and has man pages and completions", async (context) => {
  const user = newUser(context);
  unpackTarball(user);
  await recordAndOpenInHelix(user);
  assert.match(user.shell("cat ~/.local/share/man/man1/dlight-record.1"), /^\.TH dlight-record 1/m);
  const complete = "COMP_WORDS=(dlight reco) COMP_CWORD=1; _dlight dlight reco dlight; echo $COMPREPLY";
  assert.equal(user.shell(`. ~/.local/share/bash-completion/completions/dlight; ${complete}`), "record\n");
});

test("the VSIX reaches hints in a clean code-server, in two clicks at most", async (context) => {
  const user = newUser(context);
  const vscode = await startVsCode(user, null, { vsix: built().vsix });
  try {
    await vscode.recordByClicks("words");
    await vscode.codeShows(HINT);
  } finally {
    await vscode.close();
  }
});

test("the plugin through vim.pack reaches hints", async (context) => {
  const user = newUser(context);
  unpackTarball(user);
  user.configure("nvim/init.lua", fromManual("install.md", "vim.pack.add"));
  const neovim = launchNeovim(user, "words.c");
  await neovim.shows(/Proceed\?/);
  neovim.answer("y");
  await neovim.shows(/int main/);
  neovim.command("Dlight record ./words");
  await neovim.shows(HINT);
});

/** Has a project outside the checkout with the bundled example in it, and no dlight. */
function newUser(context) {
  const project = createProject();
  context.after(() => project.remove());
  const { root, scratch, env } = project;
  const home = join(scratch, "home");
  fs.mkdirSync(home);
  Object.assign(env, { HOME: home, PATH: `${home}/.local/bin:${env.PATH}` });
  const shell = (script, more) =>
    execFileSync("bash", ["-ec", script], { cwd: root, env: { ...env, ...more }, encoding: "utf8" });
  assert.equal(shell("command -v dlight || true"), "", "take dlight off PATH first");
  fs.copyFileSync(join(repository, "docs/example/words.c"), join(root, "words.c"));
  shell("rm app main.c; cc -O2 -g words.c -o words");

  function configure(path, text) {
    const file = join(env.XDG_CONFIG_HOME, path);
    fs.mkdirSync(dirname(file), { recursive: true });
    fs.writeFileSync(file, text);
  }
  return { ...project, home, shell, configure };
}

/** The page's first code block that holds these words. */
function fromManual(page, words) {
  const blocks = [
    ...fs.readFileSync(join(repository, "docs", page), "utf8").matchAll(/^```\w+\n(.*?)^```/gms),
  ];
  const [, block] = blocks.find(([, text]) => text.includes(words));
  return block.replace("REPOSITORY", pathToFileURL(repository));
}

function built() {
  packages ??= execFileSync(join(repository, ".release/build"), { stdio: ["ignore", "pipe", "inherit"] });
  const [tarball, vsix] = String(packages).split("\n");
  return { tarball, vsix };
}

function unpackTarball(user) {
  user.shell(`cd "$PACKAGES"; ${fromManual("install.md", "tar -x")}`, { PACKAGES: dirname(built().tarball) });
}

async function recordAndOpenInHelix(user) {
  user.configure("helix/languages.toml", fromManual("helix.md", "[language-server.dlight]"));
  user.configure("helix/config.toml", fromManual("helix.md", "display-inlay-hints"));
  user.shell("dlight record -q -- ./words");
  await startInTerminal(user, "hx", "words.c").shows(HINT);
}
