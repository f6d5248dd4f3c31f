// Keeps one lane's canvas up to date. While the view moves, the browser shifts the last picture, and a
// new one is fetched and painted only now and then.

import { computed, effect, type ReadonlySignal } from "@preact/signals";
import type { LaneRef, Strip as Packed, RecordedInstrument, StripQuery } from "protocol";
import { chosenIn, colouring } from "../colours";
import { ask, link } from "../connection";
import { prepare, write } from "../controls/canvas";
import { latestOnly } from "../latest";
import { search } from "../selection";
import { experiment, scope } from "../session";
import { timeAt, visible, width, xOf } from "./axis";

export interface Picture {
  /** Of the tile at this point of the page. */
  labelAt(event: MouseEvent): string | null;
  stop(): void;
}

type Strip = Omit<Packed, "tiles"> & { tiles: Uint16Array };

interface Subject {
  lane: LaneRef;
  instrument: RecordedInstrument;
  height: ReadonlySignal<number>;
  onScale: (scale: string | null) => void;
}

export function keepPainted(
  canvas: HTMLCanvasElement,
  { lane, instrument, height, onScale }: Subject,
): Picture {
  let painted: { query: StripQuery; strip: Strip } | undefined;
  let wanted: StripQuery | undefined;
  const place = () => {
    const { from = 0, to = 1, width: pixels = 1 } = painted?.query ?? {};
    const [left, right] = [xOf(from), xOf(to)];
    const stretch = (right - left) / pixels;
    const isSharp = Math.abs(stretch - 1) < 1e-3;
    canvas.style.transform = isSharp
      ? `translateX(${Math.round(left)}px)`
      : `translateX(${left}px) scaleX(${stretch})`;
  };
  const enqueue = latestOnly();
  const fetchAndPaint = async () => {
    const query = wanted;
    const answer = query && (await ask("strip", query).catch(() => undefined));
    if (!answer) return;
    // Lanes share a budget for each frame, and those beyond it wait for the next.
    while (spent > FRAME_BUDGET_MS) await new Promise(requestAnimationFrame);
    const strip = { ...answer, tiles: unpack(answer.tiles) };
    painted = { query, strip };
    paint(canvas, query, strip, instrument);
    place();
    onScale(strip.scale);
    canvas.ariaBusy = String(query !== wanted);
    if (query !== wanted) await new Promise((resolve) => setTimeout(resolve, WHILE_MOVING_MS));
  };

  const stop = effect(() => {
    for (const input of [frames, lane.thread === null ? threads : frames, link, colouring, search])
      input.value;
    const margin = Math.round(width.value * MARGIN);
    const left = Math.min(margin, Math.floor(-xOf(0)));
    const [from, to] = [Math.max(0, Math.round(timeAt(-left))), Math.round(timeAt(width.value + margin))];
    const chosen = chosenIn(instrument.name);
    wanted = { lane, from, to, width: left + width.value + margin, height: height.value, chosen };
    canvas.ariaBusy = "true";
    place();
    enqueue(fetchAndPaint);
  });
  return {
    labelAt({ clientX, clientY }) {
      if (!painted) return null;
      const box = canvas.getBoundingClientRect();
      return labelAt(
        painted.strip,
        ((clientX - box.left) / box.width) * painted.query.width,
        box.bottom - clientY,
      );
    },
    stop() {
      wanted = undefined;
      stop();
    },
  };
}

/** Painted beyond each side of the view, so that panning uncovers no blank. */
const MARGIN = 0.15;
const WHILE_MOVING_MS = 120;
const FRAME_BUDGET_MS = 3;
const TILE = 5;

/** What pictures depend on. A time range changes none, and a choice of threads only the lanes of all threads. */
const frames = computed(() => {
  const { mode, hide, hideModules, focus } = scope.value;
  return JSON.stringify([experiment.value?.size, mode, hide, hideModules, focus && [focus, threads.value]]);
});
const threads = computed(() => JSON.stringify([scope.value.threads, scope.value.processes]));

let spent = 0;

function paint(
  canvas: HTMLCanvasElement,
  query: StripQuery,
  { tiles, labels, scale }: Strip,
  instrument: RecordedInstrument,
) {
  const hasRows = scale === null;
  const { from, to, width, height } = query;
  const firstSeen = ((visible.peek()[0] - from) / (to - from)) * width;
  const began = performance.now();
  const context = prepare(canvas, width, height);
  if (!context) return;
  const colours = labels.map((label) => colouring.peek()(label, instrument.name));
  const searched = instrument.picture === "stacks" ? search.peek().toLowerCase() : "";
  const strengths = labels.map((label) => (!searched || label.toLowerCase().includes(searched) ? 1 : 0.25));
  let current = "";
  for (let at = 0; at < tiles.length; at += TILE) {
    const [x, wide, y, high, label] = tileAt(tiles, at);
    const colour = colours[label] ?? "";
    if (colour !== current) context.fillStyle = current = colour;
    if (searched) context.globalAlpha = strengths[label] ?? 1;
    // Gaps tell neighbours of one colour apart, where there is room for them.
    const [gapRight, gapAbove] = [
      hasRows && wide > 40 ? 1 : 0,
      hasRows && !instrument.isStates && high > 5 ? 1 : 0,
    ];
    context.fillRect(x, height - y - high + gapAbove, wide - gapRight, high - gapAbove);
    if (hasRows && high >= 12 && wide > 28) {
      const hidden = x + wide > firstSeen ? Math.max(0, firstSeen - x) : 0;
      write(context, labels[label] ?? "", colour, [x + hidden, height - y - high / 2, wide - hidden]);
      current = "";
    }
  }
  if (spent === 0) requestAnimationFrame(() => (spent = 0));
  spent += performance.now() - began + 0.01;
}

function labelAt({ tiles, labels }: Strip, x: number, y: number): string | null {
  for (let at = tiles.length - TILE; at >= 0; at -= TILE) {
    const [left, wide, bottom, high, label] = tileAt(tiles, at);
    if (x >= left && x < left + wide && y >= bottom && y < bottom + high) return labels[label] ?? null;
  }
  return null;
}

function tileAt(tiles: Uint16Array, at: number): [number, number, number, number, number] {
  return [tiles[at] ?? 0, tiles[at + 1] ?? 0, tiles[at + 2] ?? 0, tiles[at + 3] ?? 0, tiles[at + 4] ?? 0];
}

function unpack(base64: string): Uint16Array {
  const bytes = atob(base64);
  const numbers = new Uint16Array(bytes.length / 2);
  for (let at = 0; at < numbers.length; at++)
    numbers[at] = bytes.charCodeAt(2 * at) | (bytes.charCodeAt(2 * at + 1) << 8);
  return numbers;
}
