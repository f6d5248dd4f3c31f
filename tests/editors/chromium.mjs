// Starts the system's Chromium so that it reaches nothing but loopback.

import assert from "node:assert/strict";
import fs from "node:fs";
import { join } from "node:path";
import { chromium } from "playwright-core";

const FLAGS = [
  "--disable-background-networking",
  "--disable-component-update",
  "--disable-sync",
  "--disable-quic",
  "--no-proxy-server",
  "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
];

export function launchChromium(env) {
  return chromium.launch({ executablePath: which("chromium"), args: FLAGS, env });
}

export function which(program) {
  const paths = process.env.PATH.split(":").map((folder) => join(folder, program));
  return paths.find(fs.existsSync) ?? assert.fail(`${program} is not on PATH; tests/run installs it`);
}
