// The time axis, and what is drawn over all lanes: the selected range, marks and the selected event.

import { scaleLinear } from "d3-scale";
import type { Mark } from "protocol";
import { clamp } from "../controls/gestures";
import { selectedEvent } from "../selection";
import { experiment, rescope, scope } from "../session";
import { duration, moment, range } from "../words";
import { isZoomed, outlined, type Stretch, visible, whole, width, xOf } from "./axis";
import { isLane, lanes } from "./lanes";
import { outline, turn } from "./pointer";

export function Ruler() {
  const [from, to] = visible.value;
  const ticks = scaleLinear([from, to], [0, 1]).ticks(Math.max(2, width.value / 110));
  const step = (ticks[1] ?? to) - (ticks[0] ?? from);
  const selected = selectedStretch();
  const share = (time: number) => `${(time / whole.value) * 100}%`;
  return (
    <div
      class="ruler"
      role="toolbar"
      aria-label={range(from, to)}
      title="Drag here to select a time range"
      onPointerDown={(event) => experiment.value && outline(event, "select")}
      onWheel={(event) => turn(event, false)}
    >
      {ticks.map((tick) => (
        <span class="tick" style={{ translate: `${Math.round(xOf(tick))}px` }}>
          {moment(tick, step, to)}
        </span>
      ))}
      {marksInView().map((mark) => (
        <Flag mark={mark} />
      ))}
      {selected && <Handles stretch={selected} />}
      {isZoomed.value && <i class="window" style={{ left: share(from), width: share(to - from) }} />}
    </div>
  );
}

/** Lies over the lanes' pictures, and does not scroll with them. */
export function Shade() {
  const zooming = outlined.value?.purpose === "zoom" ? outlined.value.stretch : null;
  const selected = selectedStretch();
  return (
    <div class="shade" style={{ width: `${width.value}px` }}>
      {selected && <i class="outside" style={across([0, selected[0]])} />}
      {selected && <i class="outside" style={across([selected[1], whole.value])} />}
      {marksInView().map(({ time }) => (
        <i class="mark" style={{ left: `${xOf(time)}px` }} />
      ))}
      {zooming && (
        <i class="outline" style={across(zooming)}>
          <span>{duration(zooming[1] - zooming[0])}</span>
        </i>
      )}
    </div>
  );
}

/** Scrolls with the lanes. */
export function EventMarker() {
  const event = selectedEvent.value;
  const lane = lanes.value.find((other) => isLane(other, event?.lane));
  if (!event || !lane) return null;
  return (
    <div class="shade" style={{ width: `${width.value}px` }}>
      <i class="cursor" style={{ left: `${clamp(xOf(event.time), -9, width.value + 9)}px` }} />
      <i
        class="event"
        style={{ ...across(event.extent), top: `${lane.top}px`, height: `${lane.height}px` }}
      />
    </div>
  );
}

/** A snapshot's flag selects the time since the one before. */
function Flag({ mark }: { mark: Mark }) {
  const snapshot = snapshots().indexOf(mark) + 1;
  return (
    <button
      type="button"
      class="mark"
      title={snapshot ? "Count only this snapshot" : mark.label}
      disabled={!snapshot}
      style={{ left: `${xOf(mark.time)}px` }}
      onPointerDown={(event) => event.stopPropagation()}
      onClick={() => rescope({ snapshot, from: null, to: null })}
    >
      {mark.label}
    </button>
  );
}

function marksInView(): Mark[] {
  return experiment.value?.marks.filter(({ time }) => xOf(time) >= 0 && xOf(time) <= width.value) ?? [];
}

function snapshots(): Mark[] {
  return experiment.value?.marks.filter(({ snapshot }) => snapshot) ?? [];
}

function Handles({ stretch }: { stretch: Stretch }) {
  const adjust = (fixed: number) => (start: PointerEvent) => {
    start.stopPropagation();
    outline(start, "select", undefined, fixed);
  };
  return (
    <div class="selected" style={across(stretch)}>
      <i class="handle" onPointerDown={adjust(stretch[1])} />
      <span>{duration(stretch[1] - stretch[0])}</span>
      <i class="handle" onPointerDown={adjust(stretch[0])} />
    </div>
  );
}

function selectedStretch(): Stretch | null {
  const { from, to, snapshot } = scope.value;
  if (outlined.value?.purpose === "select") return outlined.value.stretch;
  if (from === null && to === null && snapshot === null) return null;
  const [start = 0, end = whole.value] =
    snapshot === null ? [] : [2, 1].map((back) => snapshots()[snapshot - back]?.time);
  return [Math.max(from ?? 0, start), Math.min(to ?? end, end)];
}

function across(stretch: Stretch) {
  const [left = 0, right = 0] = stretch.map((time) => clamp(xOf(time), -9, width.value + 9));
  return { left: `${left}px`, width: `${Math.max(0, right - left)}px` };
}
