// Picks an event, and moves from it along its lane and across lanes.

import { batch, computed, effect, untracked } from "@preact/signals";
import type { EventDetails, EventQuery } from "protocol";
import { ask } from "../connection";
import { openSource, selectedEvent, subject } from "../selection";
import { report, revision, state } from "../session";
import { show, timeAt, visible, width } from "./axis";
import { isLane, type Lane, lanes } from "./lanes";

/** `label` is that of the tile under the pointer. */
export function pickAt({ ref }: Lane, x: number, label: string | null): Promise<void> {
  const [time, slack] = [Math.max(0, Math.round(timeAt(x))), Math.ceil(timeAt(3) - timeAt(0))];
  return pick(() => ref && { lane: ref, seek: { time, slack, label } });
}

export function stepAlong(steps: number): void {
  pick((current) => (current ? { lane: current.lane, seek: { event: current.event, steps } } : first()));
}

export function stepAcross(step: 1 | -1): void {
  pick((current) => {
    const lane = current ? neighbour(current, step)?.ref : undefined;
    return current ? lane && { lane, seek: { time: current.time, slack: 0, label: null } } : first();
  });
}

export function neighbour(event: EventDetails, step: 1 | -1): Lane | undefined {
  const open = lanes.value.filter((lane) => (lane.ref && !lane.isCollapsed) || isLane(lane, event.lane));
  return open[open.findIndex((lane) => isLane(lane, event.lane)) + step];
}

/** Opens the selected event's frame of this name, else its innermost that has a source line. */
export function openFrame(name: string | null): void {
  const stack = selectedEvent.peek()?.stack ?? [];
  const named = stack.findIndex((frame) => frame.name === name);
  const frame = stack[named] ?? stack.find(({ place }) => place) ?? stack[0];
  if (frame) openSource(frame);
}

let picking = Promise.resolve();

/** Each step starts from where the one before it ended, however fast the keys come. */
function pick(
  query: (current: EventDetails | null) => EventQuery | undefined,
  isQuiet = false,
): Promise<void> {
  picking = picking.then(async () => {
    const asked = query(selectedEvent.peek());
    const event = asked && (await ask("event", asked).catch(isQuiet ? () => null : report));
    if (!event) return;
    batch(() => {
      selectedEvent.value = event;
      if (isQuiet) return;
      subject.value = "event";
      const [from, to] = visible.peek();
      const [start, end] = event.extent;
      if (end < from || start > to) show([event.time - (to - from) / 2, event.time + (to - from) / 2]);
    });
  });
  return picking;
}

function first(): EventQuery | undefined {
  const lane = lanes.peek().find(({ ref }) => ref)?.ref;
  return lane && { lane, seek: { time: Math.round(timeAt(width.peek() / 2)), slack: 0, label: null } };
}

// Another mode or filter shows other frames of the same event.
effect(() => {
  revision.value;
  untracked(() =>
    pick(
      (current) => (current ? { lane: current.lane, seek: { event: current.event, steps: 0 } } : undefined),
      true,
    ),
  );
});

// A replay in the debugger has moved.
const turn = computed(() => state.value?.picked?.turn);
effect(() => {
  turn.value;
  const picked = state.peek()?.picked;
  if (picked) untracked(() => pick(() => ({ lane: picked.lane, seek: { event: picked.event, steps: 0 } })));
});
