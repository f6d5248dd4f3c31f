// Paints labelled rectangles, for the lanes and the flame graph alike.

import { inkOn } from "../colours";
import { shortened } from "../words";

/** Clears the canvas at this size in CSS pixels, and makes it sharp on any screen. */
export function prepare(canvas: HTMLCanvasElement, width: number, height: number) {
  canvas.width = Math.round(width * devicePixelRatio);
  canvas.height = Math.round(height * devicePixelRatio);
  canvas.style.width = `${width}px`;
  canvas.style.height = `${height}px`;
  const context = canvas.getContext("2d");
  if (context) {
    family ??= getComputedStyle(document.body).fontFamily;
    context.scale(devicePixelRatio, devicePixelRatio);
    context.font = `11px ${family}`;
    context.textBaseline = "middle";
  }
  return context;
}

/** As much of the label as fits. `y` is the middle of its line. */
export function write(
  context: CanvasRenderingContext2D,
  label: string,
  colour: string,
  [x, y, width]: [number, number, number],
): void {
  const room = width - 2 * PADDING;
  if (room < NARROWEST) return;
  const short = shortened(label, room / LETTER);
  let text = short.slice(0, Math.ceil(room / 3));
  for (let size = context.measureText(text).width; size > room; size = context.measureText(text).width) {
    const kept = Math.min(text.length - 2, Math.floor((text.length * room) / size) - 1);
    if (kept < 5) return;
    text = `${short.slice(0, kept)}…`;
  }
  context.fillStyle = inkOn(colour);
  context.fillText(text, x + PADDING, y + 0.5);
}

/** About as wide as the average one. */
const LETTER = 6;
const PADDING = 4;
const NARROWEST = 22;
let family: string | undefined;
