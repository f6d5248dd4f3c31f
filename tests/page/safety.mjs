// Who gets the page, what it serves, and what it makes of strange names and a lost connection.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import fs from "node:fs";
import http from "node:http";
import { join } from "node:path";
import { test } from "node:test";
import { dlight } from "../editors/project.mjs";
import { albums, equals, holds, open, project, serve, workspace } from "./browser.mjs";

const UPGRADE = {
  connection: "Upgrade",
  upgrade: "websocket",
  "sec-websocket-version": "13",
  "sec-websocket-key": "dGhlIHNhbXBsZSBub25jZQ==",
};

/** Always to the test's own server, whatever the headers say. */
function get({ port }, path, headers = {}) {
  return new Promise((resolve, reject) => {
    const settle = (response, socket = response) => {
      resolve(response);
      socket.destroy();
    };
    http.get({ host: "127.0.0.1", port, path, headers }, settle).on("upgrade", settle).on("error", reject);
  });
}

test("the page is served on loopback only, to the token's holder, under its own name and origin", async (t) => {
  const [server, other] = [await serve(albums().root), await serve(albums().root)];
  t.after(() => Promise.all([server.stop(), other.stop()]));
  const url = new URL(server.url);
  const status = async (...request) => (await get(url, ...request)).statusCode;
  const port = Number(url.port).toString(16).toUpperCase().padStart(4, "0");
  const tables = ["tcp", "tcp6"].map((name) => fs.readFileSync(`/proc/net/${name}`, "utf8")).join("");
  assert.deepEqual(tables.match(new RegExp(`\\w+:${port}(?= 0+:0000 0A)`, "g")), [`0100007F:${port}`]);

  assert.equal(await status(url.pathname), 200);
  assert.equal(await status(url.pathname, { host: `localhost:${url.port}` }), 200);
  assert.equal(await status(url.pathname, { ...UPGRADE, origin: url.origin }), 101);
  for (const path of [
    "/",
    new URL(other.url).pathname,
    url.pathname.slice(0, -1),
    `${url.pathname}/albums.c`,
  ]) {
    assert.equal(await status(path), 403, path);
    assert.equal(await status(path, { ...UPGRADE, origin: url.origin }), 403, path);
  }
  assert.equal(await status(url.pathname, { host: `rebound.example:${url.port}` }), 403);
  for (const origin of [{ origin: "http://other.example" }, { origin: new URL(other.url).origin }, {}]) {
    assert.equal(await status(url.pathname, { ...UPGRADE, ...origin }), 403, origin.origin);
  }
  const policy = (await get(url, url.pathname)).headers["content-security-policy"];
  assert.match(policy, /^default-src 'none'; script-src 'nonce-\w+';.*frame-ancestors 'none'/);
  assert.doesNotMatch(policy, /unsafe|\*/);
});

test("the page loads nothing else, and the server gives no file but the experiment's sources", async (t) => {
  const requests = [];
  const prepare = (page) => page.on("request", (request) => requests.push(request.url()));
  const { page, server, settled } = await open(t, albums(), { prepare });
  await settled();
  assert.deepEqual(requests, [server.url]);

  const secret = join(albums().root, "private.toml");
  fs.writeFileSync(secret, 'name = "private"\n');
  const ask = (method, params) =>
    page.evaluate(
      (request) =>
        new Promise((resolve) => {
          const socket = new WebSocket(location.href.replace("http", "ws"));
          socket.onopen = () => socket.send(JSON.stringify(request));
          socket.onmessage = ({ data }) => "id" in JSON.parse(data) && resolve(JSON.parse(data));
        }),
      { id: 1, method, params },
    );
  const source = (file) => ({
    contents: { of: "source", file },
    metrics: [],
    search: "",
    offset: 0,
    limit: 9,
  });
  assert.match((await ask("table", source(1e6))).error, /not among this experiment's sources/);
  assert.match((await ask("table", source(secret))).error, /does not understand/);
  assert.match((await ask("reveal", { file: 0, line: 1, path: secret })).error, /not among/);
  assert.match((await ask("dlet", secret)).error, /no dlet of that name/);
  const endless = { lane: { instrument: 99, thread: 99 }, from: 9, to: 0, width: 0, height: 0 };
  assert.deepEqual((await ask("strip", endless)).answer.tiles, "");
});

test("functions, files and threads named like HTML or a formula stay text", async (t) => {
  const here = workspace();
  const [name, file] = ["<img src=x onerror=alert(1)>", "<i onclick=alert(2)>.c"];
  // Without debug information, these two go by their symbols.
  const library = `
    #include <time.h>
    volatile long sum;
    static void markup(void) __asm__("\\"${name}\\""), formula(void) __asm__("\\"=1+1\\"");
    static void formula(void) { for (int i = 0; i < 100000; i++) sum += i; }
    static void markup(void) { while (clock() < CLOCKS_PER_SEC / 3) formula(); }
    void work(void) { markup(); }`;
  const program = `
    #include <sys/prctl.h>
    void work(void);
    int main(void) { prctl(PR_SET_NAME, "<u>thread</u>"); work(); } // </script><s>`;
  fs.writeFileSync(join(here.root, "library.c"), library);
  fs.writeFileSync(join(here.root, file), program);
  here.run("cc", "-c", "library.c");
  here.run("cc", "-g", file, "library.o", "-o", "odd");
  here.record("clock", "./odd");
  const { page, view, row, shows, table, clipboard, lane, details, button } = await open(t, here);
  await lane(/<u>thread<\/u>/)
    .locator(".plot")
    .click();
  await details.getByLabel("Stack").waitFor();
  await view("Functions");
  await button("Expert").click();
  await row("Functions", name).click();
  await shows(details, /<img src=x onerror=alert\(1\)>/);
  await row("Functions", "=1+1").click();
  await page.keyboard.press("Control+c");
  await holds(async () => /\n'=1\+1\t/.test(await clipboard()));
  await row("Functions", "main").click();
  await shows(details, /<i onclick=alert\(2\)>\.c:\d/);
  for (const title of [
    "Overview",
    "Function Detail",
    "Flame Graph",
    "Call Tree",
    "Call Graph",
    "Threads",
    "Source",
  ]) {
    await view(title);
    await page.locator(".view :is(.row .name, .subject, canvas, .node)").last().waitFor();
    assert.equal(await page.locator("img, u, s, [onclick], [onerror]").count(), 0, title);
  }
  await shows(table("Source"), /\/\/ <\/script><s>/);
});

test("a lost connection is shown, and the page goes on when it is back", async (t) => {
  let [isUp, current] = [true];
  const prepare = (page) =>
    page.routeWebSocket(/./, (socket) => {
      current = socket;
      if (isUp) socket.connectToServer();
      else socket.close();
    });
  const { page, view, names, shows } = await open(t, albums(), { prepare });
  await page.getByRole("tablist").waitFor();
  isUp = false;
  await current.close();
  await shows(page.getByRole("alert"), /connection to dlight is lost/);
  await view("Functions");
  isUp = true;
  await page.getByRole("alert").waitFor({ state: "detached" });
  await equals(async () => (await names("Functions")).slice(0, 2), ["<Total>", "convolve"]);
});

test("`dlight view` shows the file that it is given, and refuses one that is no experiment", async (t) => {
  const here = workspace();
  fs.copyFileSync(join(albums().root, ".dlight", albums().experiments()[0]), join(here.root, "kept.dlight"));
  const { page, shows } = await open(t, here, { file: ["kept.dlight"] });
  await shows(page.getByLabel("Run summary"), /^kept\.dlight/);
  const refused = spawnSync(dlight, ["view", "--no-open", "albums.c"], {
    cwd: here.root,
    env: project.env,
    encoding: "utf8",
  });
  assert.deepEqual([refused.status, refused.stdout], [2, ""]);
  assert.match(refused.stderr, /albums\.c is not a dlight experiment/);
});
