// What the next recording will be: its command line and its instruments.

import { effect, signal } from "@preact/signals";
import type { Setup } from "protocol";
import { ask } from "../connection";
import { act, experimentId, report } from "../session";

export const setup = signal<Setup | null>(null);
export const commandLine = signal("");
export const instruments = signal<string[]>([]);
export const counters = signal<string[]>([]);

/** Fills the bar from the experiment on show, until the user has said otherwise. */
export function followExperiment(): void {
  effect(() => {
    experimentId.value;
    refreshSetup();
  });
}

export async function refreshSetup(): Promise<void> {
  const fresh = await ask("setup", null).catch(report);
  if (!fresh) return;
  const before = setup.peek()?.usual ?? { commandLine: "", instruments: [], counters: [] };
  if (commandLine.peek() === before.commandLine) commandLine.value = fresh.usual.commandLine;
  if (`${instruments.peek()}` === `${before.instruments}`) instruments.value = fresh.usual.instruments;
  if (`${counters.peek()}` === `${before.counters}`) counters.value = fresh.usual.counters;
  setup.value = fresh;
}

export function addInstrument(name: string): void {
  if (!instruments.peek().includes(name)) instruments.value = [...instruments.peek(), name];
}

export function removeInstrument(name: string): void {
  instruments.value = instruments.peek().filter((other) => other !== name);
}

/** The command line, or else a running process. */
export function record(pid: number | null = null): void {
  act("record", {
    commandLine: commandLine.peek(),
    pid,
    instruments: instruments.peek(),
    counters: counters.peek(),
  });
}
