// All of a collection's functions as one node, which opens into them.
import { Handle, type Node, type NodeProps, Position } from "@xyflow/react";
import { Folder } from "lucide-react";
import { memo } from "react";
import { counted } from "../parts/format";
import { Status, toneOf } from "../parts/Status";
import { go, hrefWith } from "../shell/route";
import type { OneCollection } from "./cards";

export const CollectionCard = memo(({ data: { name, tone, size, tally } }: NodeProps<Node<OneCollection>>) => {
  const status = tally[0]?.[0] ?? "";
  const summary = tally.map(([word, count]) => `${count} ${word}`).join(", ");
  return (
    <article className={`function ${tone}`} aria-label={name} data-status={status} title={summary}>
      <Handle type="target" position={Position.Left} isConnectable={false} />
      <button type="button" className="plain" onClick={() => go(hrefWith({ collection: name }))}>
        <span className="kind">
          <Folder />
        </span>
        <span className="grow">
          <strong className="clip">{name}</strong>
          <small className="clip">{counted(size, "function")}</small>
        </span>
        <Status of={status} iconOnly />
      </button>
      <div className="shares" role="img" aria-label={summary}>
        {tally.map(([word, count]) => (
          <span key={word} className={toneOf(word)} style={{ flexGrow: count }} />
        ))}
      </div>
      <Handle type="source" position={Position.Right} isConnectable={false} />
    </article>
  );
});
