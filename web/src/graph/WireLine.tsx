import type { Point } from "@dagrejs/dagre";
import type { Edge, EdgeProps } from "@xyflow/react";
import { memo } from "react";
import { cardWidth } from "./layout";

export type WireEdge = Edge<{ bends: Point[] }>;

/** Curves in the gaps between the columns, and runs straight through the columns, clear of their cards. */
export const WireLine = memo(({ sourceX, sourceY, targetX, targetY, data }: EdgeProps<WireEdge>) => {
  let at = { x: sourceX, y: sourceY };
  let line = `M${at.x},${at.y}`;
  function curveTo(x: number, y: number, straightTo: number) {
    const pull = Math.max(24, (x - at.x) / 2);
    line += `C${at.x + pull},${at.y} ${x - pull},${y} ${x},${y}H${straightTo}`;
    at = { x: straightTo, y };
  }
  if (sourceX < targetX) for (const { x, y } of data?.bends ?? []) curveTo(x - cardWidth / 2, y, x + cardWidth / 2);
  curveTo(targetX - 6, targetY, targetX - 5);
  return (
    <>
      <path className="wire" d={line} />
      <path className="arrow" d={`M${targetX + 1},${targetY}l-7,-4v8z`} />
    </>
  );
});
