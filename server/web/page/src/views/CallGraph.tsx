// The call graph of the costliest functions, which the user can expand, prune and rearrange.

import { effect, signal, useSignal } from "@preact/signals";
import { useMemo, useRef } from "preact/hooks";
import type { Edge, Graph, Node } from "protocol";
import { colouring } from "../colours";
import { colourOf, Verdict } from "../compare/change";
import { Empty, Select } from "../controls/choices";
import { clamp, drag, keys, useViewport } from "../controls/gestures";
import { Tool } from "../controls/icons";
import { openMenu } from "../controls/popup";
import { useQuery } from "../query";
import { functionMenu, openSource, search, selectedFunction, selectFunction } from "../selection";
import { experiment, experimentId } from "../session";
import { shortened } from "../words";
import { curve, layOut, NODE, type Point } from "./layout";

export function CallGraph() {
  const box = useRef<HTMLDivElement>(null);
  const { width, height } = useViewport(box);
  const {
    answer: graph = NO_GRAPH,
    asked,
    error,
  } = useQuery("graph", { expanded: expanded.value, hidden: hidden.value });
  const layout = useMemo(() => layOut(graph), [graph]);
  const camera = useSignal<(Point & { scale: number }) | null>(null);
  const scale = clamp(Math.min(width / layout.width, height / layout.height) || 1, SMALLEST_FIT, 1);
  const fitted = {
    scale,
    x: Math.max(0, (width - layout.width * scale) / 2),
    y: (height - layout.height * scale) / 2,
  };
  const view = camera.value ?? fitted;

  const zoom = (factor: number, { x, y }: Point = { x: width / 2, y: height / 2 }) => {
    const by = clamp(view.scale * factor, 0.15, 2) / view.scale;
    camera.value = { scale: view.scale * by, x: x - (x - view.x) * by, y: y - (y - view.y) * by };
  };
  const onWheel = (event: WheelEvent) => {
    event.preventDefault();
    const { left = 0, top = 0 } = box.current?.getBoundingClientRect() ?? {};
    zoom(0.998 ** event.deltaY, { x: event.clientX - left, y: event.clientY - top });
  };
  const placeOf = (key: number) => moved.value.get(key) ?? layout.nodes.get(key) ?? { x: 0, y: 0 };
  const isLit = highlighter(graph);
  return (
    <>
      <div class="options">
        <Select
          label="Highlight"
          options={HIGHLIGHTS}
          value={highlight.value}
          choose={(value) => (highlight.value = value)}
        />
        <Tool icon="zoomIn" label="Zoom the graph in" onClick={() => zoom(1.25)} />
        <Tool icon="zoomOut" label="Zoom the graph out" onClick={() => zoom(0.8)} />
        <Tool icon="fit" label="Fit the graph" onClick={() => (camera.value = null)} />
        {expanded.value.length + hidden.value.length + moved.value.size > 0 && (
          <button type="button" class="link" onClick={restore}>
            Restore the top 20
          </button>
        )}
        <span class="quiet trailing">Dashed edges pass through functions that are not shown</span>
      </div>
      <div
        ref={box}
        class="graph"
        onWheel={onWheel}
        onPointerDown={(event) =>
          drag(event, { move: (dx, dy) => (camera.value = { ...view, x: view.x + dx, y: view.y + dy }) })
        }
      >
        <section
          aria-label="Call graph"
          style={{ transform: `translate(${view.x}px, ${view.y}px) scale(${view.scale})` }}
        >
          <svg aria-hidden="true">
            <marker
              id="arrow"
              viewBox="0 0 8 8"
              refX="2"
              refY="4"
              markerWidth="9"
              markerHeight="9"
              markerUnits="userSpaceOnUse"
              orient="auto"
            >
              <path d="M0 0L8 4L0 8z" fill="context-stroke" />
            </marker>
            {graph.edges
              .map((edge, index) => {
                const isMoved = moved.value.has(edge.caller) || moved.value.has(edge.callee);
                return (
                  <path
                    key={`${edge.caller} ${edge.callee}`}
                    class={`edge ${edge.bridged ? "bridged" : ""} ${isLit.edge(edge) ? "lit" : ""}`}
                    d={curve(
                      edge,
                      placeOf(edge.caller),
                      placeOf(edge.callee),
                      isMoved ? [] : (layout.bends[index] ?? []),
                    )}
                    stroke-width={1 + 5 * edge.cost.share}
                    marker-end="url(#arrow)"
                  >
                    <title>{`${edge.cost.percent} ${edge.cost.text}`}</title>
                  </path>
                );
              })
              .reverse()}
          </svg>
          {graph.nodes.map((node) => (
            <NodeBox
              key={node.function.key}
              node={node}
              at={placeOf(node.function.key)}
              scale={view.scale}
              isLit={isLit.node(node)}
            />
          ))}
        </section>
        {(error || (asked && graph.nodes.length === 0)) && (
          <Empty>{error ?? `No function here has any ${experiment.value?.metric}.`}</Empty>
        )}
      </div>
    </>
  );
}

type Highlight = "path" | "callers" | "callees" | "own";

const NO_GRAPH: Graph = { nodes: [], edges: [] };
const HIGHLIGHTS: [Highlight, string][] = [
  ["path", "Highlight the costliest path"],
  ["callers", "Highlight the selection's callers"],
  ["callees", "Highlight the selection's callees"],
  ["own", "Highlight high self cost"],
];
const HIGH_OWN_SHARE = 0.05;
/** Below this, names cannot be read; the rest is reached by dragging. */
const SMALLEST_FIT = 0.62;

const highlight = signal<Highlight>("path");
const expanded = signal<number[]>([]);
const hidden = signal<number[]>([]);
const moved = signal(new Map<number, Point>());

function restore(): void {
  expanded.value = [];
  hidden.value = [];
  moved.value = new Map();
}

effect(() => {
  experimentId.value;
  restore();
});

function NodeBox({ node, at, scale, isLit }: { node: Node; at: Point; scale: number; isLit: boolean }) {
  const { function: fn, own, total, change } = node;
  const shift = (dx: number, dy: number) =>
    (moved.value = new Map(moved.peek()).set(fn.key, { x: at.x + dx, y: at.y + dy }));
  const expand = () => (expanded.value = [...expanded.value, fn.key]);
  const hide = () => (hidden.value = [...hidden.value, fn.key]);
  const carry = (event: PointerEvent) => {
    event.stopPropagation();
    drag(event, { move: (dx, dy) => shift(dx / scale, dy / scale) });
  };
  const onKeyDown = keys({
    Enter: () => openSource(fn),
    e: expand,
    Delete: hide,
    ArrowLeft: () => shift(-16, 0),
    ArrowRight: () => shift(16, 0),
    ArrowUp: () => shift(0, -16),
    ArrowDown: () => shift(0, 16),
  });
  const place = { left: `${at.x - NODE.width / 2}px`, top: `${at.y - NODE.height / 2}px` };
  return (
    <button
      type="button"
      class={`node ${isLit ? "lit" : ""}`}
      title={change ? `${fn.name}\n${change.total.join(" → ")}` : fn.name}
      aria-current={fn.key === selectedFunction.value?.key}
      style={{
        ...place,
        width: `${NODE.width}px`,
        height: `${NODE.height}px`,
        "--colour": change ? colourOf(change) : colouring.value(fn.name),
        "--share": own.share,
      }}
      onPointerDown={carry}
      onClick={() => selectFunction(fn)}
      onDblClick={() => openSource(fn)}
      onKeyDown={onKeyDown}
      onContextMenu={(event) =>
        openMenu(event, [
          ["Expand Its Callers and Callees", expand, "E"],
          ["Hide This Node", hide, "Delete"],
          "-",
          ...functionMenu(fn),
        ])
      }
    >
      <b>{shortened(fn.name, 19)}</b>
      {change ? (
        <span>
          {total.text} <Verdict change={change} />
        </span>
      ) : (
        <span>
          {total.percent} <span class="quiet">total</span> {own.percent} <span class="quiet">self</span>
        </span>
      )}
    </button>
  );
}

/** A search comes before the chosen highlight. */
function highlighter({ edges }: Graph): { node: (node: Node) => boolean; edge: (edge: Edge) => boolean } {
  const searched = search.value.toLowerCase();
  if (searched)
    return { node: (node) => node.function.name.toLowerCase().includes(searched), edge: () => false };
  if (highlight.value === "own") return { node: ({ own }) => own.share >= HIGH_OWN_SHARE, edge: () => false };
  let lit = edges.filter(({ critical }) => critical);
  if (highlight.value !== "path") {
    const [near, far] =
      highlight.value === "callers" ? (["callee", "caller"] as const) : (["caller", "callee"] as const);
    const reached = new Set([selectedFunction.value?.key]);
    for (const key of reached) for (const edge of edges) if (edge[near] === key) reached.add(edge[far]);
    lit = edges.filter((edge) => reached.has(edge[near]));
  }
  const ends = new Set(lit.flatMap(({ caller, callee }) => [caller, callee]));
  return { node: (node) => ends.has(node.function.key), edge: (edge) => lit.includes(edge) };
}
