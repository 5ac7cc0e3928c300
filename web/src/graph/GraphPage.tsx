import { ReactFlowProvider } from "@xyflow/react";
import { SearchX, Workflow, X } from "lucide-react";
import { useDeferredValue } from "react";
import { useGraph } from "../api/queries";
import type { GraphFunction } from "../api/types";
import { Empty } from "../parts/Empty";
import { Filter, matcher, useFilter } from "../parts/Filter";
import { counted } from "../parts/format";
import { statusOf } from "../parts/Kind";
import { Loaded } from "../parts/Loaded";
import { Page } from "../parts/Page";
import { toneOf } from "../parts/Status";
import { hrefWith, useRoute } from "../shell/route";
import { useProject } from "../shell/session";
import { Canvas } from "./Canvas";
import { FunctionPanel } from "./FunctionPanel";
import { lineageOf, wiresOf } from "./wiring";

export function NoFunctions() {
  const { name } = useProject();
  const flag = name === "default" ? "" : ` --proj ${name}`;
  return (
    <Empty
      icon={Workflow}
      title="This project has no functions yet"
      example={`tablecast init shop\ntablecast run shop${flag}`}
    >
      Write a small project and run it. Its pipeline appears here at once.
    </Empty>
  );
}

/** How many functions are at work or in trouble, each leading to their list. */
function Tally({ functions }: { functions: GraphFunction[] }) {
  const { links } = useProject();
  return ["running", "failed", "held", "blocked"].map((status) => {
    const found = functions.filter((fn) => statusOf(fn) === status).length;
    return (
      found > 0 && (
        <a key={status} className={`status ${toneOf(status)}`} href={links.section("functions", { filter: status })}>
          {found} {status}
        </a>
      )
    );
  });
}

export function GraphPage() {
  const graph = useGraph();
  const { fn: chosen, around } = useRoute().parameters;
  const matches = matcher(useDeferredValue(useFilter()));
  const all = graph.data?.functions ?? [];
  const lineage = around ? lineageOf(around, wiresOf(all)) : undefined;
  const shown = all.filter((fn) => lineage?.has(fn.name) !== false && matches([fn.name, ...fn.outputs].join(" ")));
  const tools = (
    <>
      <Tally functions={all} />
      {around && (
        <a className="button" href={hrefWith({ around: undefined })} title="Show the whole pipeline">
          Lineage of {around} <X />
        </a>
      )}
      <Filter />
    </>
  );
  const tally = `${shown.length < all.length ? `${shown.length} of ` : ""}${counted(all.length, "function")}`;
  return (
    <Page title="Pipeline" badge={all.length > 0 && tally} tools={all.length > 0 && tools} flush>
      <Loaded query={graph}>
        {() => {
          if (all.length === 0) return <NoFunctions />;
          if (shown.length === 0) return <Empty icon={SearchX} title="No function or table matches" />;
          return (
            <ReactFlowProvider>
              <Canvas functions={shown} chosen={chosen} />
            </ReactFlowProvider>
          );
        }}
      </Loaded>
      {chosen && graph.data && (
        <FunctionPanel key={chosen} name={chosen} fn={all.find(({ name }) => name === chosen)} />
      )}
    </Page>
  );
}
