// The timeline: its tools, its ruler, and those of its lanes that are in view.

import { useSignal, useSignalEffect } from "@preact/signals";
import { useLayoutEffect, useRef } from "preact/hooks";
import { Divider, keys, scrollToShow, useViewport } from "../controls/gestures";
import { Tool } from "../controls/icons";
import { openMenu, openPanel } from "../controls/popup";
import { preferences } from "../preferences";
import { useQuery } from "../query";
import { selectedEvent } from "../selection";
import { activity, cleared, clearScope, experiment, experimentId, failure, rescope } from "../session";
import { fit, isZoomed, pan, selectTime, visible, width, xOf, zoom } from "./axis";
import { ColoursPanel } from "./ColoursPanel";
import { openFrame, stepAcross, stepAlong } from "./events";
import { LaneRow } from "./LaneRow";
import { forgetLayout, isLane, laneAt, lanes, recorded } from "./lanes";
import { turn } from "./pointer";
import { EventMarker, Ruler, Shade } from "./Ruler";

/** Clears the lanes for the next run. The experiment's file stays. */
export function reset(): void {
  if (activity.peek() !== "idle") {
    failure.value = "stop the recording before you reset the timeline";
    return;
  }
  cleared.value = experimentId.peek() ?? cleared.peek();
  clearScope();
}

export function Timeline() {
  const scroller = useRef<HTMLDivElement>(null);
  const { width: room, height, top } = useViewport(scroller);
  const dropAt = useSignal<number | null>(null);
  const { answer } = useQuery("lanes", experimentId.value === undefined ? undefined : null);
  useLayoutEffect(() => {
    recorded.value = answer;
  }, [answer]);
  useLayoutEffect(() => {
    width.value = Math.max(1, room - HEADING_WIDTH);
  }, [room]);
  const eventKey = useRef("");
  useSignalEffect(() => {
    const event = selectedEvent.value;
    const lane = lanes.peek().find((other) => isLane(other, event?.lane));
    const key = `${lane?.key} ${event?.event}`;
    if (lane && key !== eventKey.current) scrollToShow(scroller.current, lane.top, lane.top + lane.height);
    eventKey.current = key;
  });

  const last = lanes.value.at(-1);
  const needed = last ? last.top + last.height : 0;
  const inView = lanes.value.filter(
    (lane) => lane.top + lane.height > top - AHEAD && lane.top < top + height + AHEAD,
  );
  const chosenHeight = preferences.timelineHeight.value;
  const onContextMenu = (event: MouseEvent) => {
    const lane = laneAt(event.clientY - (scroller.current?.getBoundingClientRect().top ?? 0) + top);
    const colours = () =>
      openPanel(event, "Colours", <ColoursPanel instrument={lane?.instrument?.name ?? null} />);
    openMenu(event, [
      ["Fit All the Data", fit, "F"],
      ["Select the Time in View", selectVisible, "R"],
      !!lane?.thread && ["Select This Thread", () => rescope({ threads: [`${lane.thread?.tid}`] })],
      !!lane?.thread && ["Select This Process", () => rescope({ processes: [`${lane.thread?.pid}`] })],
      "-",
      ["Colours…", colours],
      ["Restore the Lanes' Layout", forgetLayout],
      "-",
      ["Reset Timeline", reset, "Ctrl+Alt+R"],
    ]);
  };
  return (
    <>
      <section
        class="timeline takes-instruments"
        aria-label="Timeline"
        style={{ "--heading": `${HEADING_WIDTH}px` }}
        onContextMenu={onContextMenu}
      >
        <div class="axis" style={{ width: `${room}px` }}>
          <Tools />
          <Ruler />
        </div>
        <div class="lanes-frame">
          <div
            ref={scroller}
            class="lanes"
            role="application"
            aria-label="Lanes"
            // biome-ignore lint/a11y/noNoninteractiveTabindex: it has keys of its own.
            tabIndex={0}
            style={{
              height: chosenHeight
                ? `min(${chosenHeight}px, 80vh)`
                : `min(${Math.max(needed + 6, 64)}px, 44vh)`,
            }}
            onKeyDown={onKeyDown}
            onWheel={(event) => turn(event, needed > height)}
          >
            <div class="sheet" style={{ height: `${needed}px` }}>
              <ul>
                {inView.map((lane) => (
                  <LaneRow key={`${experimentId.value} ${lane.key}`} lane={lane} dropAt={dropAt} />
                ))}
              </ul>
              <EventMarker />
              {dropAt.value !== null && <i class="drop" style={{ top: `${dropAt.value}px` }} />}
            </div>
          </div>
          <Shade />
        </div>
      </section>
      <Divider
        label="Height of the timeline"
        pane="above"
        size={height}
        least={24}
        resize={(size) => (preferences.timelineHeight.value = size)}
      />
    </>
  );
}

const HEADING_WIDTH = 196;
/** Lanes this near to the view are painted too. */
const AHEAD = 40;
const STEP = 1.6;

function Tools() {
  const isEmpty = !experiment.value;
  return (
    <div class="tools">
      <Tool icon="zoomIn" label="Zoom in" keys="W" disabled={isEmpty} onClick={() => zoomBy(1 / STEP)} />
      <Tool
        icon="zoomOut"
        label="Zoom out"
        keys="S"
        disabled={!isZoomed.value}
        onClick={() => zoomBy(STEP)}
      />
      <Tool icon="fit" label="Fit all the data" keys="F" disabled={isEmpty} onClick={fit} />
      <Tool
        icon="range"
        label="Select the time in view"
        keys="R"
        disabled={!isZoomed.value}
        onClick={selectVisible}
      />
      <Tool
        icon="colours"
        label="Colours"
        onClick={(event) => openPanel(event, "Colours", <ColoursPanel instrument={null} />)}
      />
    </div>
  );
}

function selectVisible(): void {
  selectTime(visible.peek());
}

/** Around the selected event, if that is in view. */
function zoomBy(factor: number): void {
  const x = xOf(selectedEvent.peek()?.time ?? -1);
  zoom(factor, x >= 0 && x <= width.peek() ? x : undefined);
}

const lanesKeys = keys({
  w: () => zoomBy(1 / STEP),
  "+": () => zoomBy(1 / STEP),
  "=": () => zoomBy(1 / STEP),
  s: () => zoomBy(STEP),
  "-": () => zoomBy(STEP),
  a: () => pan(-width.peek() / 8),
  d: () => pan(width.peek() / 8),
  f: fit,
  r: selectVisible,
  ArrowLeft: () => stepAlong(-1),
  ArrowRight: () => stepAlong(1),
  ArrowUp: () => stepAcross(-1),
  ArrowDown: () => stepAcross(1),
  Enter: () => openFrame(null),
  Escape: () => rescope({ from: null, to: null, snapshot: null, threads: [], processes: [] }),
});

function onKeyDown(event: KeyboardEvent): void {
  // Enter on a heading's button is that button's.
  if (event.key !== "Enter" || event.target === event.currentTarget) lanesKeys(event);
}
