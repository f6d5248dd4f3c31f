// Which lanes there are, in what order and how high.

import { computed, signal } from "@preact/signals";
import type { LaneRef, Lanes, RecordedInstrument, ThreadLanes } from "protocol";
import { instruments, setup } from "../bar/setup";
import { preferences } from "../preferences";
import { activity, experiment, toggled } from "../session";

export interface Lane {
  /** The same in the next run, so that the layout carries over. */
  key: string;
  name: string;
  /** Absent for an instrument that is chosen for the next run. */
  instrument?: RecordedInstrument;
  /** Absent while the lane has no events. */
  ref?: LaneRef;
  thread?: ThreadLanes;
  top: number;
  height: number;
  isCollapsed: boolean;
  /** Whether the lane above is another thread's. */
  startsThread: boolean;
}

export const SLIMMEST = 20;
export const recorded = signal<Lanes | undefined>(undefined);

export const lanes = computed<Lane[]>(() => {
  const collapsed = new Set(preferences.collapsed.value);
  const isRoomy = (recorded.value?.threads.length ?? 0) <= 2;
  let [top, above]: [number, unknown] = [0, undefined];
  return inRememberedOrder(unplaced.value).map((lane) => {
    const isCollapsed = collapsed.has(lane.key);
    const height = isCollapsed
      ? SLIMMEST
      : preferences.laneHeights.value[lane.key] || usualHeight(lane, isRoomy);
    const placed = { ...lane, top, height, isCollapsed, startsThread: !lane.thread || lane.thread !== above };
    [top, above] = [top + height, lane.thread];
    return placed;
  });
});

export function isLane(lane: Lane, ref: LaneRef | undefined): boolean {
  return !!ref && lane.ref?.instrument === ref.instrument && lane.ref.thread === ref.thread;
}

export function laneAt(y: number): Lane | undefined {
  return lanes.peek().find((lane) => y >= lane.top && y < lane.top + lane.height);
}

export function moveLane(key: string, position: number): void {
  const order = lanes.peek().map((lane) => lane.key);
  const old = order.indexOf(key);
  order.splice(Math.max(position, 0), 0, ...order.splice(old, 1));
  // What lies below the lanes that moved needs no remembering.
  const settled = new Set(order.slice(0, Math.max(old, position) + 1));
  preferences.laneOrder.value = [
    ...settled,
    ...preferences.laneOrder.peek().filter((other) => !settled.has(other)),
  ];
}

export function toggleCollapsed({ key }: Lane): void {
  preferences.collapsed.value = toggled(preferences.collapsed.peek(), key);
}

export function resizeLane({ key }: Lane, height: number): void {
  preferences.collapsed.value = preferences.collapsed.peek().filter((other) => other !== key);
  preferences.laneHeights.value = { ...preferences.laneHeights.peek(), [key]: Math.min(height, HIGHEST) };
}

export function forgetLayout(): void {
  preferences.laneOrder.value = [];
  preferences.laneHeights.value = {};
  preferences.collapsed.value = [];
  preferences.timelineHeight.value = 0;
}

type Unplaced = Pick<Lane, "key" | "name" | "instrument" | "ref" | "thread">;

const HIGHEST = 2000;
/** With more threads than this, the lanes for all threads go first, where they are found. */
const FEW_THREADS = 2;

const unplaced = computed<Unplaced[]>(() => {
  const kinds = experiment.value?.instruments ?? [];
  const lane = (index: number, suffix: string, thread?: ThreadLanes): Unplaced[] => {
    const instrument = kinds[index];
    const ref = { instrument: index, thread: thread?.id ?? null };
    return instrument
      ? [{ key: instrument.name + suffix, name: instrument.name, instrument, ref, thread }]
      : [];
  };
  const { shared = [], threads = [] } = recorded.value ?? {};
  const namesakes = new Map<string, number>();
  const ofThreads = threads.flatMap((thread) => {
    const ordinal = (namesakes.get(thread.name) ?? 0) + 1;
    namesakes.set(thread.name, ordinal);
    return thread.instruments.flatMap((index) => lane(index, `/${thread.name}/${ordinal}`, thread));
  });
  const ofAll = shared.flatMap((index) => lane(index, ""));
  const filled = threads.length > FEW_THREADS ? [...ofAll, ...ofThreads] : [...ofThreads, ...ofAll];

  const present = new Set(filled.map(({ name }) => name));
  // A dlet's kinds may have other names than it has.
  const used = kinds.length > 0 ? setup.value?.usual.instruments : [];
  const next =
    activity.value === "idle" || kinds.length === 0
      ? instruments.value.filter((name) => !used?.includes(name))
      : [];
  const empty = [...new Set([...kinds.map(({ name }) => name), ...next])].filter(
    (name) => !present.has(name),
  );
  const instrument = (name: string) => kinds.find((kind) => kind.name === name);
  return [...filled, ...empty.map((name) => ({ key: name, name, instrument: instrument(name) }))];
});

/** The lanes that were once moved trade places among themselves; the others stay where they are. */
function inRememberedOrder(all: Unplaced[]): Unplaced[] {
  const rank = new Map(preferences.laneOrder.value.map((key, index) => [key, index]));
  const moved = all.filter(({ key }) => rank.has(key));
  moved.sort((a, b) => (rank.get(b.key) ?? 0) - (rank.get(a.key) ?? 0));
  return all.map((lane) => (rank.has(lane.key) && moved.pop()) || lane);
}

function usualHeight({ instrument, ref, thread }: Unplaced, isRoomy: boolean): number {
  if (!ref) return 28;
  if (instrument?.isStates) return SLIMMEST;
  if (instrument?.picture === "stacks") return isRoomy ? 104 : 52;
  return thread && !isRoomy ? SLIMMEST + 4 : 44;
}
