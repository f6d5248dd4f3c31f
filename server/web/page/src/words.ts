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

/** Ever shorter forms of a function's name: whole, without type arguments, then without namespaces. */
function shortenings(name: string): string[] {
  let bare = name;
  for (let before = ""; before !== bare && before.length < 9999; ) {
    before = bare;
    bare = bare.replace(/(?<=\w)(?<!operator)(?:::)?<(?:->|[^<>])*(?<!-)>/g, "");
  }
  const parts = bare.split("::");
  const tails = parts.at(-1)?.startsWith("{") ? [2] : [2, 1];
  return [
    name,
    bare,
    ...tails.map((count) =>
      parts
        .slice(-count)
        .join("::")
        .replace(/^(\w+)>::/, "$1::"),
    ),
  ];
}

/** The longest form that has at most so many characters, else the shortest. */
export function shortened(name: string, room: number): string {
  if (name.length <= room) return name;
  const forms = shortenings(name);
  return forms.find((form) => form.length <= room) ?? forms.at(-1) ?? name;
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
