// A stable colour for each function or value, and the user's rules over it.

import { computed } from "@preact/signals";
import { preferences } from "./preferences";

export interface Rule {
  match: "all" | "exactly" | "prefix" | "substring" | "pattern";
  text: string;
  /** `#rrggbb`. */
  colour: string;
  /** `null` for every lane and view. */
  instrument: string | null;
}

/** Light enough for dark text, and different in lightness as well as hue, for the colour-blind. */
export const PALETTE = [
  "#7fb0e0",
  "#a9d8f5",
  "#6cc3aa",
  "#b5dfc0",
  "#c3cd6b",
  "#eedd92",
  "#f0b673",
  "#ee9579",
  "#f7bcc6",
  "#b7a6dd",
];

/** Gives a label its colour in one instrument's lanes or, with `null`, in a view. The last rule wins. */
export const colouring = computed(() => {
  const rules = preferences.colours.value.map((rule) => ({ ...rule, fits: matcher(rule) })).reverse();
  return (label: string, instrument: string | null = null): string =>
    rules.find((rule) => (rule.instrument ?? instrument) === instrument && rule.fits(label))?.colour ??
    usual(label);
});

/** The labels that have a rule to themselves in this instrument's lanes. */
export function chosenIn(instrument: string): string[] {
  return preferences.colours.value
    .filter((rule) => rule.match === "exactly" && (rule.instrument ?? instrument) === instrument)
    .map((rule) => asInSource(rule.text));
}

/** Throws for a pattern that is no regular expression. */
export function checkPattern(text: string): RegExp {
  return new RegExp(text);
}

export function inkOn(colour: string): string {
  const [red = 0, green = 0, blue = 0] = channels(colour);
  return red * 0.3 + green * 0.59 + blue * 0.11 < 120 ? "#ffffff" : "#16181c";
}

/** Each colour also a little paler and a little deeper, so that neighbours seldom share one. */
const SHADES = PALETTE.flatMap((colour) => [colour, mixed(colour, 255, 0.28), mixed(colour, 96, 0.17)]);
const QUIET = "#c4c8ce";
/** Words whose meaning suggests a colour, whichever instrument uses them. */
const MEANINGS = new Map([
  ["running", "#6cc3aa"],
  ["cpu-wait", "#eedd92"],
  ["io-wait", "#7fb0e0"],
  ["lock", "#ee9579"],
  ["sleep", QUIET],
  ["idle", QUIET],
]);

function usual(label: string): string {
  if (/^<[\w :-]+>$/.test(label)) return QUIET;
  let hash = 0x811c9dc5;
  for (let at = 0; at < label.length; at++) hash = Math.imul(hash ^ label.charCodeAt(at), 0x01000193);
  hash = Math.imul(hash ^ (hash >>> 15), 0x85ebca6b);
  return MEANINGS.get(label) ?? SHADES[(hash >>> 8) % SHADES.length] ?? QUIET;
}

function channels(colour: string): number[] {
  return [1, 3, 5].map((at) => Number.parseInt(colour.slice(at, at + 2), 16));
}

function mixed(colour: string, grey: number, part: number): string {
  return `#${channels(colour)
    .map((value) => Math.round(value + (grey - value) * part).toString(16))
    .join("")}`;
}

const PRIMITIVES = ["Zboolean", "Bbyte", "Cchar", "Sshort", "Iint", "Jlong", "Ffloat", "Ddouble"];

/** Labels name an array as source code does, and a rule may give its signature: `[C` for `char[]`. */
function asInSource(text: string): string {
  const [, brackets, primitive, name] = /^(\[+)(?:([ZBCSIJFD])|L(.+);)$/.exec(text) ?? [];
  const element = primitive ? PRIMITIVES.find((each) => each[0] === primitive)?.slice(1) : name;
  return brackets && element ? element.replaceAll("/", ".") + "[]".repeat(brackets.length) : text;
}

function matcher({ match, text: written }: Rule): (label: string) => boolean {
  const text = match === "pattern" ? written : asInSource(written);
  switch (match) {
    case "exactly":
      return (label) => label === text;
    case "prefix":
      return (label) => label.startsWith(text);
    case "substring":
      return (label) => label.includes(text);
    case "pattern": {
      const pattern = checkPattern(text);
      return (label) => pattern.test(label);
    }
    default:
      return () => true;
  }
}
