// Moments, counts and places as people read them. Costs arrive already worded.

import type { Function as Fn, Place } from "protocol";

/** With as many digits as tell apart two moments that lie `step` apart, in the unit that suits `size`. */
export function moment(time: number, step: number, size = time): string {
  const [unit, suffix] =
    size >= 1e9 ? [1e9, "s"] : size >= 1e6 ? [1e6, "ms"] : size >= 1e3 ? [1e3, "µs"] : [1, "ns"];
  const digits = Math.ceil(Math.log10(unit / Math.max(step, 1)) - 1e-9);
  return time === 0 ? "0" : `${(time / unit).toFixed(Math.max(digits, 0))}${suffix}`;
}

export function duration(time: number): string {
  return moment(time, time / 100);
}

export function range(from: number, to: number): string {
  return `${moment(from, (to - from) / 100, to)} – ${moment(to, (to - from) / 100)}`;
}

export function count(number: number, noun?: string): string {
  return number.toLocaleString("en-US") + (noun ? ` ${noun}${number === 1 ? "" : "s"}` : "");
}

export function fileName(path: string): string {
  return path.slice(path.lastIndexOf("/") + 1);
}

export function placeName({ path, line }: Place): string {
  return `${fileName(path)}:${line}`;
}

export function whereIs({ place, module }: Fn): string {
  return place ? placeName(place) : fileName(module);
}
