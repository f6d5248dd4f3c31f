// The page in a browser beside real Neovim, served by its language server or by `dlight view`.

import assert from "node:assert/strict";
import fs from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { startNeovim } from "../editors/neovim.mjs";
import { eventually } from "../editors/project.mjs";
import { albums, lineWith, open, project, visit } from "./browser.mjs";

const inflating = /\/\/ inflating +(\d+)% [\d.]+m?s/;
const convolving = /\/\/ convolving +(\d+)% [\d.]+m?s/;

async function start(t) {
  const scratch = fs.mkdtempSync(join(project.scratch, "neovim-"));
  const neovim = await startNeovim({ ...project, scratch, root: albums().root }, "albums.c");
  t.after(() => neovim.answer(":qall!"));
  await neovim.shows(inflating);
  return neovim;
}

async function selectFirstWorker({ lane }, neovim) {
  await lane(/^clock of worker-1/)
    .locator(".title")
    .click();
  await neovim.hides(inflating);
  await neovim.shows(/\[cpu \S+ · thread \d+\]/);
  const [total, ...lines] = [
    albums().report("functions", "--thread", "worker-1")[0],
    ...albums().report("lines", "--thread", "worker-1"),
  ];
  const cost = lines.find(({ line }) => line === lineWith("// convolving"))["cpu.total"];
  await eventually(async () =>
    assert.equal(+(await neovim.shows(convolving))[1], Math.round((100 * cost) / total["cpu.total"])),
  );
}

test(":Dlight view opens the page; a frame moves the cursor to its line, and a selection rescopes the hints", async (t) => {
  const neovim = await start(t);
  neovim.command("lua vim.ui.open = function(url) vim.g.opened = url end");
  neovim.command("Dlight view");
  const tab = await visit(
    await eventually(() => neovim.lua("vim.g.opened") ?? assert.fail("no address yet")),
  );
  t.after(() => tab.page.context().close());
  await tab.view("Lines");
  await tab.row("Lines", "convolve").dblclick();
  await neovim.shows(new RegExp(`albums.c line ${lineWith("// convolving")} \\[`));

  // The jump follows the line through an edit that is not saved.
  neovim.command("0put ='// one more line'");
  await neovim.shows(/1 \/\/ one more line/);
  await tab
    .lane(/^io of albums/)
    .locator(".plot")
    .click({ position: { x: 1100, y: 10 } });
  await tab.details.getByRole("button", { name: /^main/ }).waitFor();
  await tab.details.getByRole("button", { name: /^save_album/ }).dblclick();
  await neovim.shows(
    new RegExp(`albums.c line (${lineWith("// writing") + 1}|${lineWith('"album.bin"') + 1}) \\[`),
  );
  neovim.command("undo | 1");

  await selectFirstWorker(tab, neovim);
  neovim.command("Dlight clear");
  await neovim.shows(inflating);
  await tab.filters.waitFor({ state: "detached" });
  assert.deepEqual(tab.errors, []);
});

test("`dlight view` finds the editor, shares its selection, and takes it back when it ends", async (t) => {
  const tab = await open(t, albums());
  await tab.view("Functions");
  const neovim = await start(t);
  await selectFirstWorker(tab, neovim);
  await tab.shows(tab.filters, /The editor's hints follow these/);
  await tab.row("Functions", "blur").dblclick();
  await neovim.shows(new RegExp(`albums.c line ${lineWith("static void blur")} \\[`));
  neovim.command("Dlight clear");
  await tab.filters.waitFor({ state: "detached" });

  neovim.command("1");
  await selectFirstWorker(tab, neovim);
  await tab.server.stop();
  await neovim.shows(inflating);
});
