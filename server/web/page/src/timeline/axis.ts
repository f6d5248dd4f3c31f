// The stretch of time in view. `time` is nanoseconds, and `x` is pixels from the left of the lanes' pictures.

import { computed, effect, signal } from "@preact/signals";
import { clamp } from "../controls/gestures";
import { activity, experiment, experimentId, rescope } from "../session";

export type Stretch = [from: number, to: number];

/** Of the lanes' pictures. */
export const width = signal(1);
/** What a drag has covered so far, and what letting go will do with it. */
export const outlined = signal<{ stretch: Stretch; purpose: "zoom" | "select" } | null>(null);

/** A live run gets room to grow into, so that its picture does not shift with every chunk. */
export const whole = computed(() => {
  const duration = Math.max(experiment.value?.duration ?? 10e9, SHORTEST);
  return activity.value === "idle"
    ? duration
    : 5e9 * 1.5 ** Math.max(0, Math.ceil(Math.log(duration / 5e9) / Math.log(1.5)));
});
export const visible = computed<Stretch>(() => zoomed.value ?? [0, whole.value]);
export const isZoomed = computed(() => zoomed.value !== null);

export function xOf(time: number): number {
  const [from, to] = visible.value;
  return ((time - from) / (to - from)) * width.value;
}

export function timeAt(x: number): number {
  const [from, to] = visible.value;
  return from + (x / width.value) * (to - from);
}

export function show([from, to]: Stretch): void {
  const length = clamp(to - from, SHORTEST, whole.peek());
  const start = clamp((from + to - length) / 2, 0, whole.peek() - length);
  zoomed.value = length < whole.peek() ? [start, start + length] : null;
}

export function fit(): void {
  zoomed.value = null;
}

/** Keeps the moment at `x` in place. A factor below 1 zooms in. */
export function zoom(factor: number, x = width.peek() / 2): void {
  const [[from, to], anchor] = [visible.peek(), timeAt(x)];
  const limited = Math.max(factor, SHORTEST / (to - from));
  show([anchor - (anchor - from) * limited, anchor + (to - anchor) * limited]);
}

export function pan(dx: number): void {
  show([timeAt(dx), timeAt(width.peek() + dx)]);
}

/** Makes every view and the editor's hints count this stretch only. */
export function selectTime([from, to]: Stretch): void {
  if (Math.round(from) < Math.round(to))
    rescope({ from: Math.round(from), to: Math.round(to), snapshot: null });
}

const SHORTEST = 1000;
const zoomed = signal<Stretch | null>(null);

effect(() => {
  experimentId.value;
  fit();
});
