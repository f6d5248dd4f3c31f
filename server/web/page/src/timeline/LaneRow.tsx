// One lane: its heading, its picture and its divider.

import { type Signal, useSignal } from "@preact/signals";
import { useLayoutEffect, useRef } from "preact/hooks";
import { instruments, removeInstrument } from "../bar/setup";
import { colouring } from "../colours";
import { Divider, drag, keys } from "../controls/gestures";
import { Swatch, Tool } from "../controls/icons";
import { hideTip, openPanel, showTip } from "../controls/popup";
import { useQuery } from "../query";
import { rescope, scope, toggleInScope } from "../session";
import { moment } from "../words";
import { timeAt } from "./axis";
import { openFrame, pickAt } from "./events";
import { type Lane, lanes, moveLane, resizeLane, SLIMMEST, toggleCollapsed } from "./lanes";
import { keepPainted, type Picture } from "./picture";
import { outline, xIn } from "./pointer";

/** `dropAt` is where a lane that is being dragged would land, in pixels from the top. */
export function LaneRow({ lane, dropAt }: { lane: Lane; dropAt: Signal<number | null> }) {
  const { thread, name } = lane;
  const { threads, processes } = scope.value;
  const isIn = (list: string[], id: number, word: string) => list.includes(String(id)) || list.includes(word);
  const isChosen = !!thread && isIn(threads, thread.tid, thread.name);
  const isLeftOut =
    !!thread &&
    ((threads.length > 0 && !isChosen) ||
      (processes.length > 0 && !isIn(processes, thread.pid, thread.process)));
  const label = thread ? `${name} of ${thread.name} ${thread.tid}` : name;
  const classes = ["lane", lane.startsThread && "first", isChosen && "chosen", isLeftOut && "left-out"];
  return (
    <li
      class={classes.filter(Boolean).join(" ")}
      aria-label={label}
      style={{ top: `${lane.top}px`, height: `${lane.height}px` }}
    >
      <Heading lane={lane} isChosen={isChosen} dropAt={dropAt} />
      {lane.ref ? <Plot lane={lane} /> : <div class="plot quiet unfilled">{whyUnfilled(lane)}</div>}
      <Divider
        label={`Height of ${label}`}
        pane="above"
        size={lane.height}
        least={SLIMMEST}
        resize={(height) => resizeLane(lane, height)}
      />
    </li>
  );
}

function Heading({
  lane,
  isChosen,
  dropAt,
}: {
  lane: Lane;
  isChosen: boolean;
  dropAt: Signal<number | null>;
}) {
  const { thread, name, instrument, isCollapsed } = lane;
  const position = () => lanes.peek().findIndex(({ key }) => key === lane.key);
  const carry = (start: PointerEvent) => {
    const others = lanes.peek().filter(({ key }) => key !== lane.key);
    const grip = start.clientY - (start.currentTarget as Element).getBoundingClientRect().top;
    let above: Lane[] = [];
    drag(start, {
      move: (_dx, dy) => {
        above = others.filter(({ top, height }) => top + height / 2 < lane.top + grip + dy);
        const last = above.at(-1);
        dropAt.value = last ? last.top + last.height : 0;
      },
      drop: () => moveLane(lane.key, above.length),
      end: () => (dropAt.value = null),
    });
  };
  const choose = (event: MouseEvent) => {
    if (!thread) return;
    const tid = String(thread.tid);
    if (event.ctrlKey || event.metaKey || event.shiftKey) toggleInScope("threads", tid);
    else rescope(({ threads }) => ({ threads: `${threads}` === tid ? [] : [tid] }));
  };
  const about = [
    thread &&
      `Thread ${thread.name} (${thread.tid}) of ${thread.process} (${thread.pid})${thread.run ? `, run ${thread.run}` : ""}`,
    instrument && `${name}: ${instrument.description}`,
    thread && "Click to select the thread; with Ctrl, to add it. Drag to move the lane.",
  ];
  const move = (step: number) => () => moveLane(lane.key, position() + step);
  return (
    <div class="heading" onPointerDown={carry}>
      <Tool
        icon={instrument?.picture ?? "bars"}
        label={`Show the code of ${name}`}
        onClick={(event) => openPanel(event, `Code of ${name}`, <Dlet name={name} />)}
      />
      <button
        type="button"
        class="title"
        title={about.filter(Boolean).join("\n")}
        aria-pressed={thread && isChosen}
        onClick={choose}
        onKeyDown={keys({ "Alt+ArrowUp": move(-1), "Alt+ArrowDown": move(1) })}
      >
        {thread && lane.startsThread && <b>{thread.name || "thread"}</b>}
        {thread && lane.startsThread && lane.height >= 2 * SLIMMEST && (
          <span class="quiet id">{thread.run ? `${thread.tid} · run ${thread.run}` : thread.tid}</span>
        )}
        <span class={thread ? "quiet kind" : "alone"}>{name}</span>
      </button>
      {lane.ref ? (
        <Tool
          icon={isCollapsed ? "right" : "down"}
          label={isCollapsed ? "Expand" : "Collapse"}
          onClick={() => toggleCollapsed(lane)}
        />
      ) : (
        instruments.value.includes(name) && (
          <Tool icon="close" label={`Dismiss ${name}`} onClick={() => removeInstrument(name)} />
        )
      )}
    </div>
  );
}

function Plot({ lane }: { lane: Lane }) {
  const canvas = useRef<HTMLCanvasElement>(null);
  const picture = useRef<Picture | undefined>(undefined);
  const scale = useSignal<string | null>(null);
  const height = useSignal(0);
  useLayoutEffect(() => {
    height.value = lane.isCollapsed ? 6 : lane.height - 4;
  }, [lane.height, lane.isCollapsed]);
  useLayoutEffect(() => {
    if (!canvas.current || !lane.ref || !lane.instrument) return;
    const onScale = (text: string | null) => (scale.value = text);
    picture.current = keepPainted(canvas.current, {
      lane: lane.ref,
      instrument: lane.instrument,
      height,
      onScale,
    });
    return picture.current.stop;
  }, [lane.ref?.instrument, lane.ref?.thread]);

  const labelAt = (event: MouseEvent) => picture.current?.labelAt(event) ?? null;
  const pick = (event: MouseEvent) => pickAt(lane, xIn(event), labelAt(event));
  const hover = (event: PointerEvent) => {
    const label = event.buttons === 0 && labelAt(event);
    showTip(
      event,
      label && (
        <>
          <Swatch colour={colouring.value(label, lane.name)} /> {label}{" "}
          <span class="quiet">{moment(timeAt(xIn(event)), timeAt(1) - timeAt(0))}</span>
        </>
      ),
    );
  };
  return (
    <div
      class="plot"
      role="img"
      aria-label="Events"
      onPointerDown={(event) => outline(event, event.shiftKey ? "select" : "zoom", pick)}
      onDblClick={(event) => pick(event).then(() => openFrame(labelAt(event)))}
      onPointerMove={hover}
      onPointerLeave={hideTip}
    >
      <canvas ref={canvas} />
      {scale.value && lane.height > 2 * SLIMMEST && <span class="scale">{scale.value}</span>}
    </div>
  );
}

function Dlet({ name }: { name: string }) {
  const { answer, error } = useQuery("dlet", name);
  const lines = answer?.trimEnd().split("\n");
  return (
    <pre class="dlet">
      {error ?? (answer === "" ? "These events were imported, so no dlet describes them." : "")}
      {lines?.map((line) => (
        <div class={line.startsWith("#") ? "quiet" : line.startsWith("[") ? "section" : ""}>
          {line || " "}
        </div>
      ))}
    </pre>
  );
}

function whyUnfilled({ instrument }: Lane): string {
  if (!instrument) return "Will be recorded in the next run";
  return instrument.hasTimes ? "No events" : "Totals only, with no times: see Functions and Lines";
}
