// How a change against the baseline looks. Its words and its arrow always go with its colour.

import type { Change } from "protocol";

export function Verdict({ change }: { change: Change }) {
  return (
    <span class={`verdict ${change.verdict}`}>
      {change.label} {change.verdict}
    </span>
  );
}

/** Deeper for a larger change, and light enough for dark text. */
export function colourOf({ verdict, size }: Change): string {
  const shades = { better: GREENS, worse: REDS, same: GREYS, unsure: GREYS }[verdict];
  return shades[Math.min(shades.length - 1, Math.floor(size * shades.length))] ?? "";
}

/** A certain change leads, so that it is the last thing to be cut off. */
export function labelled(name: string, change: Change | null): string {
  return change?.verdict === "better" || change?.verdict === "worse" ? `${change.label} ${name}` : name;
}

const GREENS = ["#b9e6cf", "#8dd7b3", "#5fc497"];
const REDS = ["#f7b9ae", "#f29384", "#ec705f"];
const GREYS = ["#d5d8dd"];
