// Places a call graph's nodes from left to right, and draws its edges between them.

import { Graph as Dagre, layout } from "@dagrejs/dagre";
import type { Edge, Graph } from "protocol";

export interface Point {
  x: number;
  y: number;
}

export interface Layout {
  /** Their middles, by key. */
  nodes: Map<number, Point>;
  /** The points between each edge's ends, in the graph's order. */
  bends: Point[][];
  width: number;
  height: number;
}

export const NODE = { width: 156, height: 40 };

export function layOut({ nodes, edges }: Graph): Layout {
  const graph = new Dagre().setGraph({
    rankdir: "LR",
    nodesep: 14,
    ranksep: 44,
    edgesep: 8,
    marginx: 16,
    marginy: 20,
  });
  for (const node of nodes) graph.setNode(`${node.function.key}`, { ...NODE });
  // A dense graph takes seconds to lay out, so its costliest edges decide, and the rest go straight.
  const deciding = edges.filter(({ caller, callee }) => caller !== callee).slice(0, nodes.length * 2);
  for (const { caller, callee, critical } of deciding)
    graph.setEdge(`${caller}`, `${callee}`, { weight: critical ? 8 : 1 });
  layout(graph);
  const { width = 0, height = 0 } = graph.graph();
  return {
    nodes: new Map(nodes.map(({ function: { key } }) => [key, graph.node(`${key}`)])),
    bends: edges.map(
      ({ caller, callee }) => graph.edge(`${caller}`, `${callee}`)?.points?.slice(1, -1) ?? [],
    ),
    width,
    height,
  };
}

/** An SVG path that leaves and enters its nodes level. */
export function curve(edge: Edge, from: Point, to: Point, bends: Point[]): string {
  if (edge.caller === edge.callee) return `M${from.x + 60} ${from.y - NODE.height / 2}c4 -16 -26 -16 -24 -4`;
  const side = (to.x >= from.x ? 1 : -1) * (NODE.width / 2);
  const arrow = Math.sign(side) * 6;
  const points = [
    { x: from.x + side, y: from.y },
    ...(bends.length > 1 ? bends : []),
    { x: to.x - side - arrow, y: to.y },
  ];
  const steps = points.map(({ x, y }, index) => {
    const before = points[index - 1];
    return before ? `C${(before.x + x) / 2} ${before.y} ${(before.x + x) / 2} ${y} ${x} ${y}` : `M${x} ${y}`;
  });
  return steps.join("");
}
