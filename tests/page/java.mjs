// The page on a JVM: a tour of a Java and C++ program, and the way from an object to the line that made it.

import assert from "node:assert/strict";
import fs from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { BLUE, equals, holds, open, pointOf, RED, workspace } from "./browser.mjs";

const programs = join(import.meta.dirname, "../programs/java");

/** A workspace in which this program has been recorded. */
function recorded(instruments, program, ...words) {
  assert.ok(process.env.DLIGHT_TEST_JDKS, "tests/run sets DLIGHT_TEST_JDKS to JDKs' homes");
  const jdk = process.env.DLIGHT_TEST_JDKS.split(":").at(-1);
  const made = workspace();
  const sources = ["Truth.java", `${program}.java`];
  for (const name of [...sources, "mixed.cpp"]) fs.copyFileSync(join(programs, name), join(made.root, name));
  made.run(`${jdk}/bin/javac`, "-d", "classes", ...sources);
  const headers = [`-I${jdk}/include`, `-I${jdk}/include/linux`];
  made.run("g++", "-O2", "-g", "-shared", "-fPIC", ...headers, "mixed.cpp", "-o", "libmixed.so");
  made.record(instruments, `${jdk}/bin/java`, "-cp", "classes", `demo.${program}`, ...words);
  return made;
}

test("a Java and C++ program, step by step: metrics, threads, functions, calls, modes, lines", async (t) => {
  const { page, view, names, table, row, button, shows, details } = await open(
    t,
    recorded("clock,waits", "Mixed"),
  );
  const calls = page.getByLabel("Calls", { exact: true });
  const has = async (name) => {
    await page.getByRole("searchbox").fill(name);
    return (await names("Functions")).includes(name);
  };
  for (const name of ["sleep", "lock"]) await page.getByRole("checkbox", { name, exact: true }).check();
  await view("Threads");
  await row("Threads", "main").click();
  await shows(details, /^main[\s\S]*\bcpu\s/);

  await view("Functions");
  await row("Functions", "demo.Mixed.main").click();
  await shows(page.getByLabel("Called by"), /<Total>/);
  for (const callee of ["demo.Mixed.outer", "Java_demo_Mixed_outer", "call_back"]) {
    await button(new RegExp(callee), calls).click();
    await shows(table("Functions").getByRole("row", { selected: true }), new RegExp(callee));
  }
  await holds(() => has("<runtime: JVM start-up>"));
  await page.getByRole("searchbox").fill("JavaCalls::call_helper");
  await shows(table("Functions"), /Nothing here matches/);
  await button("Expert").click();
  await holds(() => has("JavaCalls::call_helper"));
  await button("User").click();
  await page.getByRole("searchbox").fill("");

  await view("Lines");
  await shows(table("Lines"), /demo\.Truth\.spin\s+Truth\.java:\d+/);
  await row("Lines", "Java_demo_Mixed_inner").dblclick();
  await shows(table("Source").getByRole("row", { selected: true }), /@inner/);
});

test("only the char arrays are coloured, by either name, and one leads to the line that made it", async (t) => {
  const tab = await open(t, recorded("clock,java-objects", "Garbage", "400000"));
  const { page, lane, button, choose, paint, table, shows, details, pointIn, dragBetween } = tab;
  const objects = lane(/^java-objects/);
  const canvas = objects.locator("canvas");
  const divider = await pointIn(objects.getByRole("separator"));
  await dragBetween(divider, { ...divider, y: divider.y + 120 });
  await objects.locator(".plot").click({ button: "right" });
  await choose("Colours…");
  await button("#e4e6ea").click();
  await button("Set for all").click();
  await page.keyboard.press("Escape");
  await tab.colour("char[]", RED);
  await pointOf(tab, canvas, RED);
  await tab.colour("[C", BLUE);
  await equals(async () => RED in (await paint(canvas)), false);
  const { x, y } = await pointOf(tab, canvas, BLUE);
  await page.mouse.click(x, y);
  await shows(details, /class\s+char\[\]/);
  await details.getByRole("button", { name: /demo\.Garbage\.create/ }).dblclick();
  await shows(table("Source").getByRole("row", { selected: true }), /new char\[1000\]/);
});
