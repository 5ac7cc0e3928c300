import "@xyflow/react/dist/base.css";
import {
  Background,
  getViewportForBounds,
  MiniMap,
  type Node,
  Panel,
  ReactFlow,
  type Rect,
  useReactFlow,
  useViewportStore,
  type Viewport,
  type XYPosition,
} from "@xyflow/react";
import { Maximize, Minus, Plus } from "lucide-react";
import { useCallback, useEffect, useMemo, useRef } from "react";
import { IconButton } from "../parts/IconButton";
import { CollectionCard } from "./CollectionCard";
import { type Card, headHeight } from "./cards";
import { FunctionCard } from "./FunctionCard";
import { cardWidth, layOut, type Shape, wireId } from "./layout";
import { type WireEdge, WireLine } from "./WireLine";
import type { Wire } from "./wiring";

const nodeTypes = { function: FunctionCard, collection: CollectionCard };
const edgeTypes = { wire: WireLine };
const minZoom = 0.005;
const fitZoom = 1.1;
const manyCards = 30;
const farZoom = 0.28;
const readableZoom = 0.55;

/** Gives back the last render's object for each item that is unchanged, so that only the others are drawn again. */
function useUnchanged<Item extends { id: string }>(items: Item[]): Item[] {
  const known = useRef(new Map<string, Item>());
  const entries = items.map((item) => {
    const text = JSON.stringify(item);
    return [text, known.current.get(text) ?? item] as const;
  });
  known.current = new Map(entries);
  return entries.map(([, item]) => item);
}

function isReadable(corner: XYPosition, { x, y, zoom }: Viewport, frame: HTMLElement | null): boolean {
  if (!frame || zoom < readableZoom) return false;
  const [left, top] = [corner.x * zoom + x, corner.y * zoom + y];
  return (
    left > 0 && top > 0 && left + cardWidth * zoom < frame.clientWidth && top + headHeight * zoom < frame.clientHeight
  );
}

const miniMapClass = (node: Node<Card>): string => node.data.tone;

export function Canvas({ cards, wires, chosen }: { cards: Card[]; wires: Wire[]; chosen?: string }) {
  const flow = useReactFlow();
  const frame = useRef<HTMLDivElement>(null);
  const isFar = useViewportStore(({ transform }) => transform[2] < farZoom);
  const busy = new Set(cards.filter(({ tone }) => tone === "busy").map(({ name }) => name));
  // As text, so that the layout is worked out again only when the shape changes, and not for each run.
  const shape = JSON.stringify({ cards: cards.map(({ name, height }) => ({ name, height })), wires } satisfies Shape);
  const { corners, bends, bounds } = useMemo(() => layOut(JSON.parse(shape)), [shape]);

  const nodes = useUnchanged(
    cards.map((card): Node<Card> => {
      const size = { width: cardWidth, height: card.height };
      return {
        id: card.name,
        type: card.type,
        position: corners.get(card.name) ?? { x: 0, y: 0 },
        className: card.name === chosen ? "chosen" : undefined,
        ...size,
        measured: size,
        data: card,
      };
    }),
  );
  const edges = useUnchanged(
    wires.map(
      (wire): WireEdge => ({
        id: wireId(wire),
        type: "wire",
        source: wire.from,
        target: wire.to,
        data: { bends: bends.get(wireId(wire)) ?? [] },
        className: [
          !wire.triggers && "reads",
          busy.has(wire.to) && "flowing",
          (wire.from === chosen || wire.to === chosen) && "near",
        ]
          .filter(Boolean)
          .join(" "),
      }),
    ),
  );

  const isLarge = cards.length > manyCards;
  const { getViewport, setViewport } = flow;
  const show = useCallback(
    (area: Rect, maxZoom: number, duration: number) => {
      const { clientWidth = 0, clientHeight = 0 } = frame.current ?? {};
      setViewport(getViewportForBounds(area, clientWidth, clientHeight, minZoom, maxZoom, "44px"), { duration });
    },
    [setViewport],
  );
  const shownLayout = useRef<unknown>(null);
  useEffect(() => {
    if (!flow.viewportInitialized) return;
    const isNewLayout = shownLayout.current !== corners;
    shownLayout.current = corners;
    const corner = chosen ? corners.get(chosen) : undefined;
    if (!isNewLayout && (!corner || isReadable(corner, getViewport(), frame.current))) return;
    const duration = isNewLayout ? 0 : 250;
    if (corner && isLarge) show({ ...corner, width: cardWidth, height: headHeight }, 0.9, duration);
    else show(bounds, fitZoom, duration);
  }, [corners, bounds, chosen, isLarge, flow.viewportInitialized, getViewport, show]);

  return (
    <div ref={frame} className={isFar ? "canvas far" : "canvas"}>
      <ReactFlow
        nodes={nodes}
        edges={edges}
        nodeTypes={nodeTypes}
        edgeTypes={edgeTypes}
        minZoom={minZoom}
        maxZoom={1.6}
        nodesDraggable={false}
        nodesConnectable={false}
        nodesFocusable={false}
        edgesFocusable={false}
        elementsSelectable={false}
        deleteKeyCode={null}
        panActivationKeyCode={null}
        zoomOnDoubleClick={false}
        onlyRenderVisibleElements={isLarge}
      >
        <Background gap={22} size={1.2} />
        {isLarge && <MiniMap pannable zoomable nodeClassName={miniMapClass} />}
        <Panel position="bottom-left" className="card row canvas-tools">
          <IconButton icon={Plus} label="Zoom in" onClick={() => flow.zoomIn()} />
          <IconButton icon={Minus} label="Zoom out" onClick={() => flow.zoomOut()} />
          <IconButton icon={Maximize} label="Fit to the window" onClick={() => show(bounds, fitZoom, 250)} />
          <span className="legend">triggers</span>
          <span className="legend reads">only reads</span>
        </Panel>
      </ReactFlow>
    </div>
  );
}
