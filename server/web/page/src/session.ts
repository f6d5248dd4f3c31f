// The page's copy of what the server has open, and the scope that it shares with the editor's hints.

import { computed, signal } from "@preact/signals";
import type { Notice, Scope, State } from "protocol";
import { ask, Lost, type Method, type Params } from "./connection";
import { latestOnly } from "./latest";

export const state = signal<State | null>(null);
export const failure = signal<string | null>(null);
/** The experiment that Reset took off the page. */
export const cleared = signal<number | null>(null);

export const experiment = computed(() => {
  const shown = state.value?.experiment;
  return shown && shown.id !== cleared.value ? shown : null;
});
export const experimentId = computed(() => experiment.value?.id);
export const revision = computed(() => state.value?.revision);
export const activity = computed(() => state.value?.activity ?? "idle");
export const scope = computed(() => state.value?.scope ?? WHOLE);

export function hear(notice: Notice): void {
  if (notice.failure) failure.value = notice.failure;
  enqueue(async () => {
    state.value = await ask("state", null)
      .catch(report)
      .then((fresh) => fresh ?? state.peek());
  });
}

/** Has the server do something, and shows why if it does not. */
export async function act<M extends Method>(method: M, params: Params<M>): Promise<boolean> {
  failure.value = null;
  return (await ask(method, params).catch(report)) !== undefined;
}

export function report(error: Error): undefined {
  if (!(error instanceof Lost)) failure.value = error.message;
}

/** Changes go one after the other, each on top of the server's scope, so that none undoes another. */
export function rescope(change: Partial<Scope> | ((scope: Scope) => Partial<Scope>)): Promise<boolean> {
  const done = rescoping.then(async () => {
    const now = (await ask("state", null).catch(report))?.scope;
    return !!now && act("scope", { ...now, ...(typeof change === "function" ? change(now) : change) });
  });
  rescoping = done;
  return done;
}

export function clearScope(): void {
  rescope(({ mode }) => ({ ...WHOLE, mode }));
}

export type ListInScope = "threads" | "processes" | "hide" | "hideModules";

export function toggleInScope(list: ListInScope, item: string): Promise<boolean> {
  return rescope((now) => ({ [list]: toggled(now[list], item) }));
}

export function toggled<T>(list: T[], item: T): T[] {
  return list.includes(item) ? list.filter((other) => other !== item) : [...list, item];
}

const WHOLE: Scope = {
  mode: "user",
  from: null,
  to: null,
  snapshot: null,
  threads: [],
  processes: [],
  focus: null,
  hide: [],
  hideModules: [],
  hideWaiting: false,
};

const enqueue = latestOnly();
let rescoping: Promise<unknown> = Promise.resolve();
