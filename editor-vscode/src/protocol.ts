// What dlight adds to the Language Server Protocol; docs/protocol.md describes it.

export interface Status {
  state: "idle" | "building" | "recording" | "paused";
  experiment: string | null;
  elapsed: number;
  program: string | null;
  metric: string | null;
  metrics: { name: string; description: string; total: string }[];
  showing: boolean;
  baseline?: { path: string | null; summary: string; compared: boolean };
  scope: string | null;
  watching: string | null;
  root: string | null;
  disk: string | null;
}

export interface LineHeat {
  line: number;
  level: number;
}

/** A line of source, where it is known. */
export interface Place {
  uri: string | null;
  line: number | null;
}

export interface HotLine extends Place {
  function: string;
  label: string;
  text: string;
}

export interface Callers {
  function: string;
  callers: (Place & { function: string; label: string })[];
}

/** What `dlight.record` takes to name a target. */
export type Subject = object;

export interface Target {
  name: string;
  kind: string;
  detail: string;
  root: string | null;
  record: Subject;
}

export interface Targets {
  targets: Target[];
  last: string | null;
}

export interface Started {
  experiment: string | null;
  needsTarget?: boolean;
}

export interface Instrument {
  name: string;
  description: string;
  default: boolean;
}

export interface Process {
  pid: number;
  name: string;
  commandLine: string;
}

export interface Listing {
  path: string;
  name: string;
  description: string;
  started: number;
  size: string;
  isLive: boolean;
  isShown: boolean;
  isBaseline: boolean;
}

export interface RunInTerminal {
  command: string[];
  cwd: string;
  env: Record<string, string>;
}

/** Each request's parameters and answer. */
export interface Requests {
  "dlight/lineHeat": [{ textDocument: { uri: string } }, LineHeat[]];
  "dlight/hotLines": [{ limit?: number }, HotLine[]];
  "dlight/experiments": [object, Listing[]];
  "dlight/targets": [{ uri?: string }, Targets];
  "dlight/instruments": [object, Instrument[]];
  "dlight/counters": [object, string[]];
  "dlight/processes": [object, Process[]];
  "dlight/pageDocument": [object, { html: string }];
  "dlight/page": [object, unknown];
  "dlight/status": [object, Status];
}

/** Each command's argument and answer. */
export interface Commands {
  "dlight.record": [object, Started];
  "dlight.trace": [object, Started];
  "dlight.watch": [{ watching: boolean }, { needsTarget?: boolean }];
  "dlight.newInstrument": [{ name?: string }, { path: string }];
  "dlight.saveTarget": [{ commandLine: string }, { target: string }];
  "dlight.stop": [object, null];
  "dlight.pause": [object, null];
  "dlight.resume": [object, null];
  "dlight.snapshot": [object, null];
  "dlight.open": [{ path: string }, null];
  "dlight.baseline": [{ path?: string; previous?: boolean }, null];
  "dlight.merge": [{ paths: string[] }, object];
  "dlight.rename": [{ path: string; name: string }, object];
  "dlight.saveAs": [{ path: string; to: string; replace: boolean }, object];
  "dlight.delete": [{ path: string }, object];
  "dlight.metric": [{ name: string }, null];
  "dlight.toggle": [object, { showing: boolean }];
  "dlight.clearScope": [object, null];
  "dlight.showHottest": [object, null];
}
