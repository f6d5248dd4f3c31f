// The page in Chromium, on real recordings. It is one process, so that there is one browser.

import { after } from "node:test";
import { closeAll } from "./browser.mjs";
import "./timeline.mjs";
import "./views.mjs";
import "./filters.mjs";
import "./comparing.mjs";
import "./java.mjs";
import "./recording.mjs";
import "./safety.mjs";
import "./neovim.mjs";

after(closeAll);
