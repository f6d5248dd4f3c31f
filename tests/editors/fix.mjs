// A workspace in which a function was recorded, made four times faster, and recorded again.

import { execFileSync } from "node:child_process";
import fs from "node:fs";
import { join } from "node:path";
import { dlight, repository } from "./project.mjs";

/** Leaves fixable.c, and the experiments fixable.1 and fixable.2, in `root`. */
export function recordFix(root, env) {
  const before = fs.readFileSync(join(repository, "tests/programs/fixable.c"), "utf8");
  const after = before.replace("static void fixable", "// Faster now.\n$&").replace("rounds * 4", "rounds");
  for (const text of [before, after]) {
    fs.writeFileSync(join(root, "fixable.c"), text);
    execFileSync("cc", ["-O0", "-g", "fixable.c", "-o", "fixable"], { cwd: root });
    execFileSync(dlight, ["record", "-q", "--", "./fixable"], { cwd: root, env });
  }
}
