import { Focus, Pause, Play, Power } from "lucide-react";
import { memberPath, post } from "../api/client";
import { useLive } from "../api/queries";
import type { FunctionDetail, GraphFunction, Run } from "../api/types";
import { Action } from "../parts/Action";
import { Facts } from "../parts/Facts";
import { count, duration } from "../parts/format";
import { isStream, KindIcon, kinds } from "../parts/Kind";
import { TableLink } from "../parts/Links";
import { Loaded } from "../parts/Loaded";
import { Notice } from "../parts/Notice";
import { Panel } from "../parts/Panel";
import { Outcome, Status } from "../parts/Status";
import { Time } from "../parts/Time";
import { runTime } from "../plans/Timeline";
import { go, hrefWith } from "../shell/route";
import { useProject } from "../shell/session";

const close = () => go(hrefWith({ fn: undefined }));

const tableLinks = (names: string[]) =>
  names.length > 0 &&
  names.map((name) => (
    <div key={name}>
      <TableLink name={name} />
    </div>
  ));

function RecentRuns({ runs }: { runs: Run[] }) {
  const { links } = useProject();
  if (runs.length === 0) return <p className="muted">It has not run yet.</p>;
  return (
    <div className="items">
      {runs.map((run) => (
        <a key={run.id} className="item" href={links.plan(run.plan, run.id)} title={run.reason}>
          <Outcome of={run.status} warnings={run.warnings.length} />
          <span className="muted">{run.ended && runTime(run)}</span>
          <span className="muted aside">
            <Time of={run.ended ?? run.started} />
          </span>
        </a>
      ))}
    </div>
  );
}

function Definition({ fn, detail }: { fn: GraphFunction; detail: FunctionDetail }) {
  const { stream } = detail;
  return (
    <>
      {detail.description && <p className="prose">{detail.description}</p>}
      {detail.paused && <Notice tone="warn">Paused: {detail.paused}</Notice>}
      {stream?.error && <Notice tone="bad">{stream.error}</Notice>}
      <Facts
        of={[
          ["Kind", kinds[fn.kind].label],
          ["Connector", fn.connector],
          ["Stream", stream && <Status key="state" of={stream.state} />],
          [
            "Pending",
            stream && `${count(stream.pending_rows)} rows, ${duration((stream.lag_seconds ?? 0) * 1000)} behind`,
          ],
          ["Backlog", detail.backlog > 1 && `${count(detail.backlog)} runs`],
          ["Trigger", detail.trigger],
          ["Next tick", fn.cron?.next && <Time key="next" of={fn.cron.next} />],
          ["Reads", tableLinks(fn.inputs)],
          ["Writes", tableLinks(fn.outputs)],
          ["On failure", detail.on_failure],
          ["Timeout", detail.timeout && `${detail.timeout} s`],
          ["Code", fn.kind !== "dataset" && <code key="file">{`${detail.file}:${detail.line}`}</code>],
        ]}
      />
    </>
  );
}

function Details({ fn }: { fn: GraphFunction }) {
  const route = memberPath("functions", fn.name);
  const send = (verb: string) => post(`${api}${route}/${verb}`);
  const { api } = useProject();
  const detail = useLive<FunctionDetail>(route, { every: isStream(fn) ? 2000 : undefined });
  const runs = useLive<Run[]>(`${route}/runs?limit=10`);
  const error = runs.data?.[0]?.status === "failed" && runs.data[0].error;
  return (
    <>
      <div className="row">
        {fn.enabled && !isStream(fn) && <Action label="Trigger" icon={Play} primary act={() => send("trigger")} />}
        {fn.enabled && fn.kind !== "dataset" && <Action label="Disable" icon={Pause} act={() => send("disable")} />}
        {!fn.enabled && <Action label="Enable" icon={Power} primary act={() => send("enable")} />}
        <a
          className="button"
          href={hrefWith({ around: fn.name, filter: undefined })}
          title="Show only what feeds it and what it feeds"
        >
          <Focus /> Lineage
        </a>
      </div>
      {error && <Notice tone="bad">{error}</Notice>}
      <Loaded query={detail}>{(data) => <Definition fn={fn} detail={data} />}</Loaded>
      <h3>Recent runs</h3>
      <Loaded query={runs}>{(data) => <RecentRuns runs={data} />}</Loaded>
    </>
  );
}

export function FunctionPanel({ name, fn }: { name: string; fn?: GraphFunction }) {
  const head = (
    <>
      {fn && <KindIcon of={fn.kind} />}
      <h2 className="grow clip">{name}</h2>
    </>
  );
  return (
    <Panel label="Function" head={head} close={close}>
      {fn ? <Details fn={fn} /> : <p className="muted">This project has no function of that name.</p>}
    </Panel>
  );
}
