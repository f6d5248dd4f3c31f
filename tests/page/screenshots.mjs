// Makes the manual's pictures from a real recording.

import { join } from "node:path";
import { repository } from "../editors/project.mjs";
import { albums, closeAll, serve, visit } from "./browser.mjs";

const server = await serve(albums().root);
try {
  const context = { viewport: { width: 1400, height: 860 }, deviceScaleFactor: 1.5 };
  const { page, view, lane, row, settled, pointIn, dragBetween } = await visit(server.url, { context });
  const save = async (name, colorScheme, clip) => {
    await page.emulateMedia({ colorScheme });
    await page.mouse.move(0, 0);
    await page.waitForTimeout(1000);
    await settled();
    await page.screenshot({ path: join(repository, `docs/images/page-${name}.png`), clip });
  };
  const resize = async (name, dy) => {
    const divider = await pointIn(page.getByRole("separator", { name }));
    await dragBetween(divider, { ...divider, y: divider.y + dy });
  };
  await view("Flame Graph");
  await resize(/^Height of clock of albums/, 44);
  await resize("Height of the timeline", 100);
  await lane(/^clock of albums/)
    .locator(".plot")
    .click({ position: { x: 150, y: 60 } });
  await save("light", "light");
  await view("Call Graph");
  await resize("Height of the timeline", -110);
  await save("dark", "dark");

  await view("Lines");
  await row("Lines", "convolve").dblclick();
  const { y } = await page.getByRole("navigation").boundingBox();
  await save("source", "light", { x: 0, y, width: 1400, height: 860 - y });
} finally {
  await server.stop();
  await closeAll();
}
