// A function and the tables that it writes, as a node of the graph.
import { Handle, type Node, type NodeProps, Position } from "@xyflow/react";
import { CalendarClock, Table2 } from "lucide-react";
import { memo, useState } from "react";
import type { GraphFunction } from "../api/types";
import { compact } from "../parts/format";
import { KindIcon, statusOf } from "../parts/Kind";
import { Status, toneOf } from "../parts/Status";
import { Time } from "../parts/Time";
import { go, hrefWith } from "../shell/route";
import { useProject } from "../shell/session";

export type CardNode = Node<{ fn: GraphFunction; rows: (number | null | undefined)[]; isChosen: boolean }>;

const mostTables = 5;
export const headHeight = 54;

export function cardHeight({ outputs }: GraphFunction): number {
  const lines = Math.min(outputs.length, mostTables);
  return headHeight + (lines && lines * 24 + 9);
}

export const FunctionCard = memo(({ data: { fn, rows, isChosen } }: NodeProps<CardNode>) => {
  const { links } = useProject();
  const [collection, name] = fn.name.split("/");
  const status = statusOf(fn);
  // A run can come and go between two looks, so each new outcome is made to flash.
  const outcome = `${fn.run?.id} ${status}`;
  const [firstOutcome] = useState(outcome);
  const listed = fn.outputs.length > mostTables ? fn.outputs.slice(0, mostTables - 1) : fn.outputs;
  return (
    <article className={`function ${toneOf(status)}`} aria-label={fn.name} aria-current={isChosen} data-status={status}>
      {outcome !== firstOutcome && <span key={outcome} className="flash" />}
      <Handle type="target" position={Position.Left} isConnectable={false} />
      <button type="button" className="plain" title={fn.name} onClick={() => go(hrefWith({ fn: fn.name }))}>
        <KindIcon of={fn.kind} />
        <span className="grow">
          <strong className="clip">{fn.kind === "dataset" ? collection : name}</strong>
          <small className="clip">
            {fn.cron && <CalendarClock aria-label="On a schedule" />}
            {fn.kind === "dataset" ? "dataset" : collection} ·{" "}
            {status === "committed" ? <Time of={fn.run?.ended} /> : status}
          </small>
        </span>
        <Status of={status} iconOnly />
      </button>
      {listed.length > 0 && (
        <ul>
          {listed.map((table, index) => (
            <li key={table}>
              <a href={links.table(table)} title={table}>
                <Table2 />
                <span className="grow clip">{table.split("/")[1]}</span>
                <span className="muted">{rows[index] == null ? "–" : compact(rows[index])}</span>
              </a>
            </li>
          ))}
          {listed.length < fn.outputs.length && <li className="muted">and {fn.outputs.length - listed.length} more</li>}
        </ul>
      )}
      <Handle type="source" position={Position.Right} isConnectable={false} />
    </article>
  );
});
