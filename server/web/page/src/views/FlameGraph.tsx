// The flame graph, roots at the top. The server sends only the bars that are wide enough to see.

import { effect, signal, useSignal } from "@preact/signals";
import { useLayoutEffect, useRef } from "preact/hooks";
import type { Bar, Flame, Function as Fn } from "protocol";
import { colouring } from "../colours";
import { colourOf, labelled, Verdict } from "../compare/change";
import { prepare, write } from "../controls/canvas";
import { Empty } from "../controls/choices";
import { keys, scrollToShow, useViewport } from "../controls/gestures";
import { Swatch } from "../controls/icons";
import { hideTip, openMenu, showTip } from "../controls/popup";
import { useQuery } from "../query";
import { functionMenu, openSource, search, selectedFunction, selectFunction } from "../selection";
import { experiment, experimentId } from "../session";
import { shortened, whereIs } from "../words";

export function FlameGraph() {
  const scroller = useRef<HTMLDivElement>(null);
  const canvas = useRef<HTMLCanvasElement>(null);
  const { width, height, top } = useViewport(scroller);
  const query = { zoom: zoom.value.map(({ key }) => key), width: Math.ceil(width / 2), search: search.value };
  const { answer: flame, asked, error } = useQuery("flame", width > 0 ? query : undefined);
  /** The keys of the path to the bar that the keyboard is on. */
  const cursor = useSignal<number[]>([]);
  const bars = flame?.bars ?? [];
  const functionOf = (bar: Bar | undefined) => bar && flame?.functions[bar.function];
  const current = flame && follow(flame, cursor.value);

  useLayoutEffect(() => {
    if (flame && canvas.current) paint(canvas.current, flame, { width, height, top }, current);
  }, [flame, width, height, top, current, colouring.value, selectedFunction.value]);

  const pathTo = (bar: Bar | undefined): Fn[] => {
    const path: Fn[] = [];
    for (let at = bar ? bars.indexOf(bar) : -1, depth = bar?.depth; at >= 0; at--) {
      const fn = bars[at]?.depth === depth && functionOf(bars[at]);
      if (fn && depth) [path[depth - 1], depth] = [fn, depth - 1];
    }
    return path;
  };
  const goTo = (bar: Bar | undefined) => {
    const fn = functionOf(bar);
    if (!bar || !fn) return;
    cursor.value = pathTo(bar).map(({ key }) => key);
    selectFunction(fn);
    scrollToShow(scroller.current, (bar.depth - 1) * ROW, (bar.depth + 1) * ROW);
  };
  const barAt = ({ offsetX, offsetY }: MouseEvent) => {
    const [x, depth] = [offsetX / width, Math.floor((offsetY + top) / ROW)];
    return bars.find((bar) => bar.depth === depth && x >= bar.left && x < bar.left + bar.width);
  };
  const onClick = (event: MouseEvent) => {
    const bar = barAt(event);
    goTo(bar);
    if (bar || event.offsetY + top < ROW) zoom.value = pathTo(bar);
  };
  const onHover = (event: MouseEvent) => {
    const bar = barAt(event);
    const fn = functionOf(bar);
    showTip(event, bar && fn && <About bar={bar} fn={fn} />);
  };
  const withFunction = (action: (fn: Fn, event: MouseEvent) => void) => (event: MouseEvent) => {
    const fn = functionOf(barAt(event));
    if (fn) action(fn, event);
  };
  const beside = (step: number) => () => {
    const row = bars.filter(({ depth }) => depth === (current?.depth ?? 1));
    goTo(row[current ? row.indexOf(current) + step : 0]);
  };
  const widestChild = () => {
    const { depth = 0, left = 0, width: wide = 1 } = current ?? {};
    const children = bars.filter(
      (bar) => bar.depth === depth + 1 && bar.left >= left && bar.left + bar.width / 2 < left + wide,
    );
    goTo(children.sort((a, b) => b.width - a.width)[0]);
  };
  const onKeyDown = keys({
    ArrowLeft: beside(-1),
    ArrowRight: beside(1),
    ArrowDown: widestChild,
    ArrowUp: () => goTo(flame && follow(flame, cursor.value.slice(0, -1))),
    " ": () => (zoom.value = pathTo(current)),
    Escape: () => (zoom.value = []),
    Enter: () => current && openSource(functionOf(current) ?? null),
  });

  const deepest = bars.reduce((most, { depth }) => Math.max(most, depth), 0);
  const zoomed = zoom.value.at(-1);
  return (
    <>
      <div class="options">
        {zoomed && (
          <button type="button" class="secondary" onClick={() => (zoom.value = [])}>
            Zoom out of {zoomed.name}
          </button>
        )}
        <span class="quiet">Click a frame to zoom in, and double-click it for its source</span>
        {asked?.search && (
          <output class="trailing">
            Matches: <b>{flame?.matched.text}</b> {flame?.matched.percent}
          </output>
        )}
      </div>
      <div
        ref={scroller}
        class="flame"
        role="application"
        aria-label="Flame graph"
        aria-busy={JSON.stringify(asked) !== JSON.stringify(query)}
        // biome-ignore lint/a11y/noNoninteractiveTabindex: it has keys of its own.
        tabIndex={0}
        onKeyDown={onKeyDown}
      >
        <div style={{ height: `${Math.max(height, (deepest + 1) * ROW)}px` }}>
          <canvas
            ref={canvas}
            onClick={onClick}
            onDblClick={withFunction((fn) => openSource(fn))}
            onContextMenu={withFunction((fn, event) => openMenu(event, functionMenu(fn)))}
            onPointerMove={onHover}
            onPointerLeave={hideTip}
          />
        </div>
        {(error || flame?.bars.length === 0) && (
          <Empty>{error ?? `No stack here has any ${experiment.value?.metric}.`}</Empty>
        )}
      </div>
    </>
  );
}

const ROW = 20;
/** The path to the bar that fills the width. */
const zoom = signal<Fn[]>([]);

effect(() => {
  experimentId.value;
  zoom.value = [];
});

function About({ bar, fn }: { bar: Bar; fn: Fn }) {
  return (
    <>
      <Swatch colour={colouring.value(fn.name)} /> <b>{fn.name}</b> <span class="quiet">{whereIs(fn)}</span>
      <br />
      {bar.total} <span class="quiet">total</span> · {bar.own} <span class="quiet">self</span>
      {bar.change && (
        <div>
          <Verdict change={bar.change} /> {bar.change.total.join(" → ")}
        </div>
      )}
    </>
  );
}

/** The bar at the end of a path of keys. */
function follow({ bars, functions }: Flame, path: number[]): Bar | undefined {
  let reached = 0;
  for (const bar of bars) {
    if (bar.depth <= reached) return;
    if (
      bar.depth === reached + 1 &&
      functions[bar.function]?.key === path[reached] &&
      ++reached === path.length
    )
      return bar;
  }
}

function paint(
  canvas: HTMLCanvasElement,
  flame: Flame,
  view: { width: number; height: number; top: number },
  current?: Bar,
) {
  const context = prepare(canvas, view.width, view.height);
  if (!context) return;
  const searched = search.peek().toLowerCase();
  const looks = flame.functions.map(({ name }) => {
    const isDull = !!searched && !name.toLowerCase().includes(searched);
    return { name, colour: colouring.peek()(isDull ? "<Total>" : name), isDull };
  });
  const box = (label: string, colour: string, depth: number, left: number, width: number) => {
    const [x, y] = [Math.round(left * view.width), depth * ROW - view.top];
    const wide = Math.max(1, Math.round((left + width) * view.width) - x - 1);
    if (y < -ROW || y > view.height) return;
    context.fillStyle = colour;
    context.fillRect(x, y, wide, ROW - 1);
    write(context, label, colour, [x, y + ROW / 2 - 0.5, wide]);
  };
  box(`<Total>  ${flame.total.text}`, colouring.peek()("<Total>"), 0, 0, 1);
  for (const bar of flame.bars) {
    const { name = "", colour = "", isDull } = looks[bar.function] ?? {};
    const room = (bar.width * view.width - 100) / 7;
    const short = room > 4 ? shortened(name, room) : name;
    context.globalAlpha = isDull || bar.depth < zoom.peek().length ? 0.6 : 1;
    const label = labelled(
      short.length <= room ? `${short}   ${bar.change?.total.join(" → ") ?? bar.total}` : name,
      bar.change,
    );
    box(label, bar.change ? colourOf(bar.change) : colour, bar.depth, bar.left, bar.width);
  }
  context.globalAlpha = 1;
  context.strokeStyle = getComputedStyle(canvas).color;
  for (const bar of flame.bars.filter(
    (other) => flame.functions[other.function]?.key === selectedFunction.peek()?.key,
  )) {
    context.lineWidth = bar === current ? 2 : 1;
    context.strokeRect(
      Math.round(bar.left * view.width) + 0.5,
      bar.depth * ROW - view.top + 0.5,
      Math.round(bar.width * view.width) - 2,
      ROW - 2,
    );
  }
}
