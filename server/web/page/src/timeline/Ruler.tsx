// The time axis, and what is drawn over all lanes: the selected range, marks and the selected event.

import { scaleLinear } from "d3-scale";
import { clamp } from "../controls/gestures";
import { selectedEvent } from "../selection";
import { experiment, scope } from "../session";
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
      role="img"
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
      {selected && <Handles stretch={selected} />}
      {isZoomed.value && <i class="window" style={{ left: share(from), width: share(to - from) }} />}
    </div>
  );
}

/** Lies over the lanes' pictures, and does not scroll with them. */
export function Shade() {
  const zooming = outlined.value?.purpose === "zoom" ? outlined.value.stretch : null;
  const selected = selectedStretch();
  const marks = experiment.value?.marks.filter(({ time }) => xOf(time) >= 0 && xOf(time) <= width.value);
  return (
    <div class="shade" style={{ width: `${width.value}px` }}>
      {selected && <i class="outside" style={across([0, selected[0]])} />}
      {selected && <i class="outside" style={across([selected[1], whole.value])} />}
      {marks?.map(({ time, label }) => (
        <span class="mark" style={{ left: `${xOf(time)}px` }}>
          {label}
        </span>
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
  const { from, to } = scope.value;
  if (outlined.value?.purpose === "select") return outlined.value.stretch;
  return from === null && to === null ? null : [from ?? 0, to ?? whole.value];
}

function across(stretch: Stretch) {
  const [left = 0, right = 0] = stretch.map((time) => clamp(xOf(time), -9, width.value + 9));
  return { left: `${left}px`, width: `${Math.max(0, right - left)}px` };
}
