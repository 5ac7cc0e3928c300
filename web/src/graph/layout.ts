// Places the cards. Each connected part is laid out alone, and the parts are packed to fill a screen.
import { Graph, layout, type Point } from "@dagrejs/dagre";
import type { Rect } from "@xyflow/react";
import { neighbours, reach, type Wire } from "./wiring";

export const cardWidth = 208;
const gap = 56;
const screenShape = 1.5;
// Dagre makes a node for each column that a wire crosses, and takes minutes over many thousands of them.
const mostCrossings = 1500;

export type Shape = { cards: { name: string; height: number }[]; wires: Wire[] };
/** A card's top left corner, and the middle of each column that a wire crosses. */
export type Layout = { corners: Map<string, Point>; bends: Map<string, Point[]>; bounds: Rect };

export const wireId = ({ from, to }: Wire): string => `${from} ${to}`;

function shortestWires(wires: Wire[]): Wire[] {
  const feeders = neighbours(wires, "upstream");
  const depths = new Map<string, number>();
  function depthOf(name: string): number {
    if (!depths.has(name)) {
      depths.set(name, 0); // Ends a cycle.
      depths.set(name, Math.max(-1, ...(feeders.get(name) ?? []).map(depthOf)) + 1);
    }
    return depths.get(name) ?? 0;
  }
  const crossings = ({ from, to }: Wire) => Math.max(0, Math.abs(depthOf(to) - depthOf(from)) - 1);
  let total = 0;
  return wires
    .toSorted((a, b) => crossings(a) - crossings(b))
    .filter((wire) => {
      total += crossings(wire);
      return total <= mostCrossings;
    });
}

function layOutPart({ cards, wires }: Shape) {
  const graph = new Graph();
  graph.setGraph({ rankdir: "LR", ranksep: gap, nodesep: 26, edgesep: 14 });
  for (const { name, height } of cards) graph.setNode(name, { width: cardWidth, height });
  for (const { from, to } of shortestWires(wires)) graph.setEdge(from, to, {});
  layout(graph);
  const { width, height } = graph.graph();
  return { graph, cards, wires, width: width as number, height: height as number };
}

function connectedParts({ cards, wires }: Shape): Shape[] {
  const next = neighbours(wires, "upstream", "downstream");
  const left = new Set(cards.map(({ name }) => name));
  const parts: Shape[] = [];
  for (const first of left) {
    const names = reach(first, next);
    for (const name of names) left.delete(name);
    parts.push({ cards: cards.filter(({ name }) => names.has(name)), wires: wires.filter(({ to }) => names.has(to)) });
  }
  return parts;
}

export function layOut(shape: Shape): Layout {
  const parts = connectedParts(shape)
    .map(layOutPart)
    .sort((a, b) => b.cards.length - a.cards.length);
  const area = parts.reduce((sum, { width, height }) => sum + (width + gap) * (height + gap), 0);
  const rowWidth = Math.max(Math.sqrt(area * screenShape), ...parts.map(({ width }) => width));
  const placed: Layout = { corners: new Map(), bends: new Map(), bounds: { x: 0, y: 0, width: 0, height: 0 } };
  const { bounds } = placed;
  let [left, top] = [0, 0];
  for (const { graph, cards, wires, width, height } of parts) {
    if (left + width > rowWidth) [left, top] = [0, bounds.height + gap];
    for (const card of cards) {
      const { x, y } = graph.node(card.name);
      placed.corners.set(card.name, { x: left + x - cardWidth / 2, y: top + y - card.height / 2 });
    }
    for (const wire of wires) {
      const points: Point[] = graph.edge(wire.from, wire.to)?.points ?? [];
      // Dagre's points alternate between the columns and the gaps.
      const inColumns = points.slice(1, -1).filter((_, index) => index % 2 === 1);
      placed.bends.set(
        wireId(wire),
        inColumns.map(({ x, y }) => ({ x: left + x, y: top + y })),
      );
    }
    bounds.width = Math.max(bounds.width, left + width);
    bounds.height = Math.max(bounds.height, top + height);
    left += width + gap;
  }
  return placed;
}
