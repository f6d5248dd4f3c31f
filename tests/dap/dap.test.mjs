// `dlight dap` through VS Code's test client. It is one process, so that the last test sees every message.

import fs from "node:fs";
import { after } from "node:test";
import { scratch } from "./workspace.mjs";
import "./replay.mjs";
import "./record.mjs";
import "./debuggers.mjs";
import "./protocol.mjs";

after(() => fs.rmSync(scratch, { recursive: true, force: true }));
