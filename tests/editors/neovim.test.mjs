// One user's session in Neovim, from the first recording on. Each step builds on the last.

import assert from "node:assert/strict";
import { after, before } from "node:test";
import { recordFix } from "./fix.mjs";
import { startNeovim } from "./neovim.mjs";
import { argumentsShown, commandLine, createProject, eventually, lineOf, step } from "./project.mjs";

const project = createProject();
const heavyHint = /\/\/ heavy +(\d+)% [\d.]+m?s/;
const heavyLens = /\d+% total .* 1 caller\s+\d+ static void heavy/;
let neovim;

const cursorIsOn = (line) => neovim.shows(new RegExp(`main.c line ${line} \\[`));
const heat = () =>
  Object.fromEntries(
    neovim
      .lua(
        "vim.api.nvim_buf_get_extmarks(0, vim.api.nvim_create_namespace('dlight.hints'), 0, -1, { details = true })",
      )
      .map(([, row, , details]) => [row + 1, details.line_hl_group]),
  );

async function typeToTarget(name) {
  await neovim.shows(/name\? *$/m);
  neovim.press("<C-W>ji");
  await neovim.shows(/-- TERMINAL --/);
  neovim.answer(name);
  await neovim.shows(new RegExp(`hello, ${name}`));
  neovim.command("wincmd k");
}

/** A shorter run would make dlight offer a repeat. */
async function stopAfterASecondOfWork() {
  await neovim.shows(/\/\/ heavy +\d+% [\d.]+s/);
  neovim.command("Dlight stop");
  await neovim.shows(/\[cpu [\d.]+s\]/);
  await neovim.shows(/Saved .*\.dlight/);
}

before(async () => {
  neovim = await startNeovim(project, "notes.txt");
});

after(() => project.remove());

step("with a file that has no lens, no server runs and only the entry module is loaded", () => {
  const loaded = neovim.lua("vim.tbl_keys(package.loaded)").filter((name) => name.startsWith("dlight"));
  assert.deepEqual(loaded, ["dlight"]);
  assert.deepEqual(project.servers(), []);
});

step("main has a Record lens before any recording, and keeps its own K", async () => {
  neovim.command("edit main.c");
  await neovim.shows(/▶ Record\s+\d+ int main/);
  assert.equal(neovim.lua("#vim.lsp.get_clients({ bufnr = 0 })"), 0);
});

step("a command typed at the list of targets is recorded, and saved", async () => {
  neovim.command("Dlight target");
  neovim.answer((await neovim.shows(/\.\/app .*\n(\d+): Type a command/))[1]);
  await neovim.shows(/Command to record:/);
  neovim.answer(commandLine);
  await neovim.shows(argumentsShown);
  assert.match(project.read("dlight.toml"), /\[targets\.app\]/);
});

step("the target reads what is typed, and hints come while it runs", async () => {
  await typeToTarget("Ada");
  await neovim.shows(heavyHint);
  await neovim.shows(/● recording \d:\d\d/);
});

step("a recording can be paused and resumed", async () => {
  neovim.command("Dlight pause");
  await neovim.shows(/● paused/);
  neovim.command("Dlight resume");
  await neovim.shows(/● recording/);
});

step("after a stop, the output and the summary stay", async () => {
  neovim.command("Dlight snapshot");
  await stopAfterASecondOfWork();
  const output = neovim.lua("vim.fn.getbufline(vim.fn.winbufnr(2), 1, '$')").join("\n");
  assert.match(output, /hello, Ada[\s\S]*main\.c:10/);
});

step("a hint gives the line's share, and heat follows the share", async () => {
  const share = project.shareOf("heavy");
  await eventually(() => assert.ok(Math.abs(neovim.screen().match(heavyHint)[1] - share) <= 1));
  assert.equal(heat()[lineOf("heavy")], "DlightHeat5");
  assert.match(heat()[lineOf("light")], /DlightHeat[34]/);
});

step("heat follows the colour scheme, unless the user has set it", async () => {
  const red = (group) => neovim.lua(`vim.api.nvim_get_hl(0, { name = '${group}' }).bg`) >> 16;
  neovim.command("set background=dark");
  await eventually(() => assert.ok(red("DlightHeat5") < 128));
  neovim.command("colorscheme morning");
  await eventually(() => assert.ok(red("DlightHeat5") > 128));
  neovim.command("autocmd ColorScheme * highlight DlightHeat1 guibg=#7b0000");
  neovim.command("colorscheme default");
  await eventually(() => assert.equal(red("DlightHeat1"), 0x7b));
});

step("a lens stands over a costly function, and leads to its callers", async () => {
  await neovim.shows(heavyLens);
  neovim.command(`${lineOf("heavy")}`);
  neovim.command("Dlight callers");
  await neovim.shows(/Callers of heavy:\s+1: \d+% \S+ +main/);
  neovim.answer("1");
  await cursorIsOn(lineOf("calls heavy"));
});

step("the hover names a line's callers, and Enter goes to one", async () => {
  neovim.press(`${lineOf("light")}GK`);
  await neovim.shows(/Callers/);
  neovim.press("gg");
  await neovim.hides(/Callers/);
  neovim.press(`${lineOf("light")}G`);
  neovim.command("Dlight hover");
  await neovim.shows(/Callers/);
  neovim.command("Dlight hover");
  await neovim.hides(/main.c line/);
  neovim.press("/main<CR><CR>");
  await cursorIsOn(lineOf("calls light"));
});

step("the quickfix list has the hottest line first", async () => {
  neovim.command("Dlight hot");
  await neovim.shows(/main\.c:10 +\| *\d+% \S+ \| for .* heavy\n.*main\.c:15 .* light/);
  neovim.press("<CR>");
  await cursorIsOn(lineOf("heavy"));
  neovim.command("cclose");
});

step("next and previous go through the file's hot lines, and wrap around", async () => {
  const lines = Object.keys(heat());
  neovim.press(`${lines[0]}G]h`);
  await cursorIsOn(lines[1]);
  neovim.press("[h");
  await cursorIsOn(lines[0]);
  neovim.press("[h");
  await cursorIsOn(lines.at(-1));
});

step("a file without cost is left alone, and next leads out of it", async () => {
  neovim.command("edit notes.txt");
  await neovim.shows(/notes.txt line 1/);
  assert.equal(neovim.lua("#vim.lsp.get_clients({ bufnr = 0 })"), 0);
  neovim.press("]h");
  await cursorIsOn(lineOf("heavy"));
});

step("hints follow their lines through edits, and a changed line loses its hint", async () => {
  neovim.press(`${lineOf("light")}GIsink = 0; <Esc>ggO// one<CR>two<Esc>`);
  await neovim.shows(/^ *12 .*\/\/ heavy +\d+%/m);
  await neovim.shows(/sink = 0; .*\/\/ light *$/m);
  neovim.command("undo 0");
  await neovim.shows(/^ *15 .*\/\/ light +\d+%/m);
});

step("toggle hides the costs, and brings them back", async () => {
  neovim.command("Dlight toggle");
  await neovim.hides(heavyHint);
  await neovim.hides(heavyLens);
  assert.deepEqual(heat(), {});
  neovim.command("Dlight toggle");
  await neovim.shows(heavyHint);
});

step("clangd's hints show beside dlight's", async () => {
  neovim.command("Clangd");
  await neovim.shows(/heavy\(rounds: 100000\); \/\/ calls heavy +\d+%/);
  await neovim.shows(heavyLens);
});

step("subcommands, targets, instruments and metrics complete", () => {
  const complete = (line) => neovim.lua(`vim.fn.getcompletion('${line}', 'cmdline')`);
  assert.deepEqual(complete("Dlight re"), ["record", "restart", "resume"]);
  assert.deepEqual(complete("Dlight record a"), ["app"]);
  assert.deepEqual(complete("Dlight instruments clock he"), ["heap"]);
  assert.deepEqual(complete("Dlight metric user"), ["user-cpu"]);
});

step("bad input gets a message that names the cause", async () => {
  neovim.command("Dlight open notes.txt");
  await neovim.shows(/dlight: .*notes\.txt/);
  neovim.command("Dlight instruments warp");
  await neovim.shows(/warp is not among the instruments: .*heap/);
  neovim.command("Dlight record nowhere");
  await neovim.shows(/dlight: .*nowhere/);
  await neovim.shows(heavyHint);
});

step("with heap among the instruments, hints can show bytes", async () => {
  neovim.command("Dlight instruments");
  neovim.answer((await neovim.shows(/(\d+): \[ \] heap/))[1]);
  await neovim.shows(/\[x\] heap/);
  neovim.answer("1");
  await neovim.shows(/next recordings use .*heap/);
  neovim.command("Dlight record");
  await neovim.hides(heavyHint);
  await typeToTarget("Grace");
  await stopAfterASecondOfWork();
  neovim.command("Dlight metric");
  neovim.answer((await neovim.shows(/(\d+): alloc-bytes/))[1]);
  await neovim.shows(/\/\/ hoard +\d+% 12 MB/);
  await neovim.hides(heavyHint);
});

step("an earlier experiment can be opened", async () => {
  neovim.command("Dlight open .dlight/app.1.dlight");
  await neovim.shows(heavyHint);
});

step("a server that dies is replaced", async () => {
  const [{ pid }] = project.servers();
  process.kill(pid, "SIGKILL");
  await eventually(() => assert.notEqual(project.servers()[0].pid, pid));
  await eventually(() =>
    assert.match(neovim.lua('require("dlight.server").find(0).status.experiment'), /app\.2/),
  );
  neovim.command("Dlight metric allocs");
  await neovim.shows(/\/\/ hoard +\d+% 12 *$/m);
});

step("a process from the list is recorded with a chosen counter, and runs on after a stop", async () => {
  const app = project.startApp();
  neovim.command("Dlight instruments clock");
  await neovim.shows(/next recordings use clock\s*$/);
  neovim.command("Dlight counters");
  neovim.answer((await neovim.shows(/(\d+): \[ \] task-clock/))[1]);
  await neovim.shows(/\[x\] task-clock/);
  neovim.answer("1");
  await neovim.shows(/next recordings use task-clock/);
  // The built-in list would need paging on a machine with many processes.
  neovim.command("lua vim.ui.select = function(items, _, choose) choose(items[1]) end");
  neovim.command("Dlight attach");
  await neovim.shows(/● recording/);
  neovim.command("Dlight metric cpu");
  await stopAfterASecondOfWork();
  neovim.command("Dlight metric task-clock");
  await neovim.shows(/\[task-clock [\d.]+m?s\]/);
  await neovim.shows(heavyHint);
  assert.deepEqual([app.exitCode, app.signalCode], [null, null]);
  app.kill();
});

step(":checkhealth and :help work", async () => {
  neovim.command("checkhealth dlight");
  await neovim.shows(/OK dlight \d[\s\S]*OK .*pid-\d+\.1\.dlight/);
  assert.doesNotMatch(neovim.screen(), /ERROR/);
  neovim.command("help dlight-install");
  await neovim.shows(/dlight\.txt line/);
});

step(
  "quitting ends the server; where plugin/ is not sourced, setup() shows the newest experiment",
  async () => {
    neovim.answer(":qall!");
    await eventually(() => assert.deepEqual(project.servers(), []));
    neovim = await startNeovim(
      project,
      "main.c",
      "--noplugin",
      "+lua require('dlight').setup({ lenses = false })",
    );
    await neovim.shows(heavyHint);
    await neovim.hides(heavyLens);
    neovim.command("lua require('dlight').setup({ lenses = true })");
    await neovim.shows(heavyLens);
  },
);

step(
  "a baseline from the picker puts the change in hints and lenses, and the picker files experiments",
  async () => {
    const pick = async (...labels) => {
      for (const label of labels) {
        const [, number] = await neovim.shows(new RegExp(`^(\\d+): ${label}(?![\\s\\S]*\\): \\d)`, "m"));
        neovim.answer(number);
      }
    };
    const act = (...labels) => {
      neovim.command("Dlight experiments");
      return pick(...labels);
    };
    const exists = (path) => eventually(() => project.read(path));
    recordFix(project.root, project.env);
    neovim = await startNeovim(project, "fixable.c");
    await neovim.shows(/\/\/ fixable +\d+% [\d.]+m?s$/m);
    await act("fixable.1", "Set as the baseline");
    await neovim.shows(/\/\/ fixable +\d+% [\d.]+m?s ▼\d+%/);
    await neovim.shows(/▼\d+% better \(.*\)\s+\d+ static void fixable/);
    await neovim.hides(/\/\/ steady.*[▲▼]/);

    await act("fixable.1", "Rename");
    await neovim.shows(/New name: fixable\.1/);
    neovim.answer("-slow");
    await exists(".dlight/fixable.1-slow.dlight");
    await act("fixable.1-slow", "Save as");
    await neovim.shows(/Save as: /);
    neovim.answer("");
    await exists("fixable.1-slow.dlight");
    await act("fixable.2", "Merge with others", "fixable.1-slow", "Merge these 2");
    await exists(".dlight/merged.1.dlight");
    await act("merged.1", "Delete", "Delete");
    await eventually(() => assert.throws(() => project.read(".dlight/merged.1.dlight")));
    neovim.command("Dlight baseline none");
    await neovim.hides(/[▲▼]/);
  },
);
