import type { UseQueryResult } from "@tanstack/react-query";
import { CircleCheck, Hammer } from "lucide-react";
import { type ReactNode, useState } from "react";
import { useAttention } from "../api/attention";
import { post } from "../api/client";
import { tableName, useGraph } from "../api/queries";
import type { Build } from "../api/tables";
import type { Failure } from "../api/types";
import { Action } from "../parts/Action";
import { Empty } from "../parts/Empty";
import { count, counted, duration } from "../parts/format";
import { streamTrouble } from "../parts/Kind";
import { FunctionPageLink, NameLink, PlanLink, TableLink } from "../parts/Links";
import { Loaded } from "../parts/Loaded";
import { Notice } from "../parts/Notice";
import { Page } from "../parts/Page";
import { Status } from "../parts/Status";
import { Time } from "../parts/Time";
import { CheckResult } from "../plans/CheckResult";
import { useProject } from "../shell/session";
import { BuildResult } from "../tables/BuildResult";
import { FailureCard } from "./FailureCard";

type GroupProps = { title: string; about: string; tools?: ReactNode; children: ReactNode[] };

const Group = ({ title, about, tools, children }: GroupProps) =>
  children.length > 0 && (
    <section className="stack group" aria-label={title}>
      <div className="row">
        <h2>{title}</h2>
        <span className="tag">{count(children.length)}</span>
        <span className="muted grow">{about}</span>
        {tools}
      </div>
      <ul className="card">{children}</ul>
    </section>
  );

function CutFailures({ failures }: { failures: Failure[] }) {
  const { links } = useProject();
  const names = failures.filter((failure) => failure.has_unlisted_causes).map((failure) => failure.function);
  return [...new Set(names)].map((name) => (
    <p key={name} className="muted">
      These are only the newest {names.filter((other) => other === name).length} errors of {name}.{" "}
      <a href={links.functionPage(name, { status: "failed" })}>All its failed runs</a>
    </p>
  ));
}

function LagStatus({ name }: { name: string }) {
  const fn = useGraph().data?.functions.find((candidate) => candidate.name === name);
  return fn && <Status of={streamTrouble(fn) ?? (fn.paused ? "paused" : "behind")} />;
}

export function AttentionCount() {
  const { total, failures, disk } = useAttention();
  return total > 0 && <span className={`status tally ${failures.length + disk.length ? "bad" : "warn"}`}>{total}</span>;
}

export function AttentionPage() {
  const { api, links } = useProject();
  const { disk, failures, lagging, topics, checks, late, stale, total, unread } = useAttention();
  const [build, setBuild] = useState<Build>();
  return (
    <Page title="Attention" badge={total > 0 && count(total)}>
      {disk.map((text) => (
        <Notice key={text} tone="bad">
          {text}
        </Notice>
      ))}
      <Group title="Failures" about="Each stands until its function next commits.">
        {failures.map((failure) => (
          <FailureCard key={failure.run} failure={failure} />
        ))}
      </Group>
      <CutFailures failures={failures} />
      <Group title="Lag" about="Functions that are paused, or behind their input.">
        {lagging.map((lag) => (
          <li key={lag.function} className="row">
            <FunctionPageLink name={lag.function} />
            <LagStatus name={lag.function} />
            <span className="muted grow prose">{lag.reason}</span>
            {lag.waiting > 0 && <span>{counted(lag.waiting, "run")} waiting</span>}
            {lag.lag_seconds ? <span>{duration(lag.lag_seconds * 1000)} behind</span> : null}
          </li>
        ))}
      </Group>
      <Group title="Topics" about="Events that have not been delivered.">
        {topics.map((topic) => (
          <li key={topic.name} className="row">
            <NameLink name={topic.name} href={links.topic(topic.name)} />
            <Status of={topic.status !== "ok" ? topic.status : topic.parked ? "parked" : "behind"} />
            <span className="muted grow prose">{topic.last_error}</span>
            {topic.lag ? <span>{counted(topic.lag, "event")} waiting</span> : null}
            {topic.parked ? (
              <a href={links.topic(topic.name, { tab: "parked" })}>{count(topic.parked)} parked</a>
            ) : null}
          </li>
        ))}
      </Group>
      <Group title="Failed checks" about="In each function's newest commit.">
        {checks.map((check) => (
          <li key={`${check.table} ${check.name}`} className="row">
            <CheckResult check={check} run={check.run} />
            <PlanLink id={check.run.plan} run={check.run.id} />
          </li>
        ))}
      </Group>
      <Group title="Late tables" about="They have had no commit within their fresh_within.">
        {late.map((table) => (
          <li key={tableName(table)} className="row">
            <TableLink name={tableName(table)} />
            <span className="muted grow">
              {table.updated ? (
                <>
                  last commit <Time of={table.updated} />
                </>
              ) : (
                "never written"
              )}
            </span>
            {table.writer && <a href={links.functionPage(table.writer)}>Its function's runs</a>}
          </li>
        ))}
      </Group>
      {build && <BuildResult {...build} />}
      <Group
        title="Stale tables"
        about="Their function's present code has not built them."
        tools={
          <Action
            label="Build"
            icon={Hammer}
            warning="This runs every stale transformer, and all that they trigger, subscribers included."
            act={async () => setBuild(await post<Build>(`${api}/build`, { selectors: [] }))}
          />
        }
      >
        {stale.map((table) => (
          <li key={tableName(table)} className="row">
            <TableLink name={tableName(table)} />
            <span className="muted grow">{table.updated ? <Time of={table.updated} /> : "never built"}</span>
          </li>
        ))}
      </Group>
      {unread ? (
        <Loaded query={unread as UseQueryResult}>{() => null}</Loaded>
      ) : (
        total === 0 && (
          <Empty icon={CircleCheck} title="Nothing needs attention">
            No function has failed or is behind, no check fails, and no table is late or stale.
          </Empty>
        )
      )}
    </Page>
  );
}
