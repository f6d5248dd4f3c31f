// A session in Neovim with nothing installed or configured: the program, targets, instruments and nvim-dap.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import fs from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";
import { startNeovim } from "./neovim.mjs";
import { addFolder, buildStages, createProject, dlight, eventually, repository, step } from "./project.mjs";

const project = createProject();
const [crate, stages] = ["crate", "stages"].map((name) => addFolder(project, name));
let neovim;

const isIdle = () => neovim.shows(/ \[\S+ [\d.]+\S*( .*)?\]$/m);

function write(path, text) {
  fs.mkdirSync(join(path, ".."), { recursive: true });
  fs.writeFileSync(path, text, { mode: 0o755 });
}

after(() => project.remove());

test("the plugin and the extension have the program's version", () => {
  const [, version] = String(execFileSync(dlight, ["--version"]))
    .trim()
    .split(" ");
  const read = (path) => fs.readFileSync(join(repository, path), "utf8");
  assert.equal(read("editor-neovim/lua/dlight/init.lua").match(/VERSION = "(.*)"/)[1], version);
  assert.equal(JSON.parse(read("editor-vscode/package.json")).version, version);
  assert.deepEqual([...new Set(read("docs/install.md").match(/(?<=dlight-)\d[\d.]+/g))], [version]);
});

step("without the program, a command offers to build it, and then goes on", async () => {
  const clone = join(project.scratch, "clone");
  fs.cpSync(join(repository, "editor-neovim"), join(clone, "editor-neovim"), { recursive: true });
  // Stands in for a release build, which takes minutes.
  const tools = join(project.scratch, "tools");
  write(
    join(tools, "cargo"),
    `#!/bin/sh\necho "cargo $1 $2 $3 $4" >built; mkdir -p "$6/bin"; ln -s "$BUILT" "$6/bin/dlight"`,
  );
  const folders = project.env.PATH.split(":").filter((folder) => !fs.existsSync(join(folder, "dlight")));
  const env = {
    ...project.env,
    PATH: [tools, ...folders].join(":"),
    BUILT: dlight,
    DLIGHT_REPOSITORY: clone,
  };
  neovim = await startNeovim({ ...project, env }, "notes.txt", "+lua require('dlight').options.path = nil");
  neovim.command("Dlight instruments heap");
  await neovim.shows(/program is not installed:\s+1: Build it now/);
  neovim.answer("1");
  await neovim.shows(/next recordings use heap/);
  assert.equal(
    fs.readFileSync(join(clone, "built"), "utf8"),
    "cargo install --locked --path server/dlight\n",
  );
});

step("a program of another version is pointed out", async () => {
  neovim.command("lua require('dlight').VERSION = '9.8.7'");
  neovim.command("Dlight restart");
  await neovim.shows(/9\.8\.7/);
});

step("in a Cargo project, record builds the only program and shows its hints", async () => {
  neovim = await startNeovim({ ...project, root: crate }, "src/main.rs", "+set cmdheight=8");
  await neovim.shows(/▶ Record\s+\d+ fn main[\s\S]*▶ Record test/);
  neovim.command("Dlight record");
  await neovim.shows(/\/\/ in main +\d+%/);
  await neovim.shows(/▶ Record \| \d+% total/);
  await isIdle();
});

step("nearest records the test at the cursor", async () => {
  neovim.command("15 | Dlight nearest");
  await neovim.shows(/\/\/ in the test +\d+%/);
  await neovim.hides(/\/\/ in main +\d+%/);
  await isIdle();
});

step("with 'autowrite', record writes the file; a failed build shows the compiler's output", async () => {
  neovim.command("set autowrite | call setline(2, 'const BAD: u8 = nowhere;') | Dlight record");
  await eventually(() => {
    const output = neovim.lua("vim.fn.getbufline(vim.fn.winbufnr(2), 1, '$')").join("\n");
    assert.match(output, /cannot find value `nowhere`/);
  });
  await neovim.shows(/dlight: .*nowhere/);
});

step("while watching, a rebuild is recorded and compared with the run before", async () => {
  buildStages(stages, "-O1");
  neovim = await startNeovim({ ...project, root: stages }, "stages.c", "+set cmdheight=8");
  neovim.command("Dlight record ./stages");
  await neovim.shows(/\/\/ second +\d+%/);
  await isIdle();
  neovim.command("Dlight watch");
  await neovim.shows(/watching \.\/stages\]/);
  buildStages(stages, "-O0");
  await neovim.shows(/\[cpu \S+ [^·]+ · watching/);
  neovim.command("Dlight watch");
  await neovim.shows(/no longer watching/);
  await isIdle();
});

step("the code action on a function traces its calls", async () => {
  neovim.command("Dlight baseline none");
  neovim.press("8G0ffgra");
  neovim.answer((await neovim.shows(/(\d+): dlight: Trace calls of first/))[1]);
  await neovim.shows(/\[traced-\w+ [\d.]+m?s?\]/);
  await neovim.shows(/\/\/ calls first +100%/);
});

step("a new instrument opens from a template, and has diagnostics, hovers and completion", async () => {
  neovim.command("only | Dlight new-instrument mine");
  const [, line] = await neovim.shows(/(\d+) function = /);
  await eventually(() => assert.equal(neovim.lua("#vim.lsp.get_clients({ bufnr = 0 })"), 1));
  neovim.press(`${line}G0K`);
  await eventually(() => assert.equal(neovim.lua("#vim.api.nvim_list_wins()"), 2));
  neovim.press("O<C-X><C-O>");
  await neovim.shows(/ usdt /);
  neovim.press("<C-E>modul = 1<Esc>");
  await eventually(() => assert.match(neovim.lua("vim.diagnostic.get(0)[1].message"), /modul/));
});

step("dlight.toml is checked as it is typed", async () => {
  neovim.command("edit! dlight.toml | call setline(1, ['[targets.app]', 'porgram = \"app\"'])");
  await eventually(() => assert.match(neovim.lua("vim.diagnostic.get(0)[1].message"), /`program`/));
});

step("nvim-dap gets the adapter and configurations when it is loaded, however late", async () => {
  // As much of nvim-dap as the plugin touches.
  const plugin = join(project.scratch, "nvim-dap");
  write(join(plugin, "plugin/dap.lua"), "");
  write(
    join(plugin, "lua/dap.lua"),
    `return {
      adapters = { mine = { type = "executable", command = "/usr/bin/gdb", args = { "-i", "dap" } } },
      configurations = { c = { { type = "mine", request = "launch", name = "stages", program = "stages" } } },
      providers = { configs = {} },
    }`,
  );
  neovim.command(`edit! stages.c | set runtimepath+=${plugin} | runtime plugin/dap.lua`);
  const offered = await eventually(() => neovim.lua('require("dap").providers.configs.dlight(0)'));
  assert.deepEqual(offered.at(-1), {
    type: "dlight",
    request: "launch",
    name: "dlight: Profile stages",
    program: "stages",
    debugger: ["/usr/bin/gdb", "-i", "dap"],
  });
  neovim.command('lua require("dap").adapters.dlight(function(adapter) vim.g.adapter = adapter end)');
  const adapter = { type: "executable", command: dlight, args: ["dap"], options: { cwd: stages } };
  await eventually(() => assert.deepEqual(neovim.lua("vim.g.adapter"), adapter));
});
