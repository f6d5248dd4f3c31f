// The layout and the colours. The server keeps them, since the page's address changes from start to start.

import { effect, type Signal, signal } from "@preact/signals";
import type { Rule } from "./colours";
import { ask } from "./connection";
import { latestOnly } from "./latest";
import { report } from "./session";

/** Sizes are pixels; 0 stands for the usual one. Lanes go by their keys. */
export const preferences = {
  view: signal("overview"),
  timelineHeight: signal(0),
  detailsWidth: signal(0),
  callsHeight: signal(0),
  laneOrder: signal<string[]>([]),
  laneHeights: signal<Record<string, number>>({}),
  collapsed: signal<string[]>([]),
  colours: signal<Rule[]>([]),
  metrics: signal<string[]>([]),
};

/** Loads them, and from then on saves each change. */
export async function recall(): Promise<void> {
  const entries = Object.entries<Signal<unknown>>(preferences);
  const saved = parse(await ask("preferences", null).catch(() => ""));
  for (const [name, preference] of entries) {
    if (saved[name]?.constructor === preference.peek()?.constructor) preference.value = saved[name];
  }
  const enqueue = latestOnly();
  let isFirst = true;
  effect(() => {
    const text = JSON.stringify(Object.fromEntries(entries.map(([name, { value }]) => [name, value])));
    if (!isFirst) enqueue(() => ask("remember", text).then(() => {}, report));
    isFirst = false;
  });
}

function parse(text: string): Record<string, unknown> {
  try {
    return JSON.parse(text) ?? {};
  } catch {
    return {};
  }
}
