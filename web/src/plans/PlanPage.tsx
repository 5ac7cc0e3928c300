import { Ban, Play, RotateCcw } from "lucide-react";
import { memberPath, path, post } from "../api/client";
import { useGraph, useLive } from "../api/queries";
import type { Plan, RunStatus } from "../api/types";
import { Action } from "../parts/Action";
import { Facts } from "../parts/Facts";
import { duration, shortId } from "../parts/format";
import { isStream } from "../parts/Kind";
import { FunctionLink } from "../parts/Links";
import { Loaded } from "../parts/Loaded";
import { Page } from "../parts/Page";
import { Outcome } from "../parts/Status";
import { FullTime, useNow } from "../parts/Time";
import { go, useRoute } from "../shell/route";
import { useProject } from "../shell/session";
import { RunDetail } from "./RunDetail";
import { spanOf, Timeline } from "./Timeline";

const unfinished: RunStatus[] = ["waiting", "running", "failed", "blocked", "held"];

function Actions({ plan }: { plan: Plan }) {
  const { api, links } = useProject();
  const starter = useGraph().data?.functions.find(({ name }) => name === plan.function);
  const route = api + path("plans", plan.id);
  async function recover() {
    const { plans } = await post<{ plans: string[] }>(`${route}/recover`);
    if (plans[0] && !plans.includes(plan.id)) go(links.plan(plans[0]));
  }
  async function trigger() {
    go(links.plan((await post<Plan>(`${api}${memberPath("functions", plan.function)}/trigger`)).id));
  }
  return (
    <>
      {plan.runs.some(({ status }) => unfinished.includes(status)) && (
        <Action
          label="Cancel plan"
          icon={Ban}
          warning="Its unfinished runs will be stopped and canceled. What it has committed stays."
          act={() => post(`${route}/cancel`)}
        />
      )}
      {starter?.enabled && !isStream(starter) && <Action label="Trigger again" icon={Play} act={trigger} />}
      {plan.status === "failed" && <Action label="Recover" icon={RotateCcw} primary act={recover} />}
    </>
  );
}

function Overview({ plan }: { plan: Plan }) {
  const span = spanOf(plan, useNow());
  const wanted = useRoute().parameters.run;
  const withStatus = (wanted: RunStatus) => plan.runs.find(({ status }) => status === wanted);
  const run =
    plan.runs.find(({ id }) => id === wanted) ??
    withStatus("failed") ??
    withStatus("running") ??
    plan.runs.find(({ warnings }) => warnings.length > 0) ??
    plan.runs[0];
  const statuses = plan.runs.map(({ status }) => status);
  const tally = [...new Set(statuses)].map(
    (status) => `${statuses.filter((other) => other === status).length} ${status}`,
  );
  return (
    <>
      <Facts
        tiles
        of={[
          ["Started by", <FunctionLink key="function" name={plan.function} />],
          ["Cause", plan.cause],
          ["Opened", <FullTime key="opened" of={plan.opened} />],
          ["Duration", duration(span.length)],
          ["Runs", tally.join(", ")],
        ]}
      />
      <div className="timeline">
        <Timeline plan={plan} span={span} selected={run} />
      </div>
      {run && <RunDetail key={run.id} run={run} />}
    </>
  );
}

export function PlanPage({ name: id }: { name: string }) {
  const plan = useLive<Plan>(path("plans", id));
  return (
    <Page
      within="Plans"
      title={shortId(id)}
      badge={plan.data && <Outcome of={plan.data.status} warnings={plan.data.warning_count} />}
      tools={plan.data && <Actions plan={plan.data} />}
    >
      <Loaded query={plan}>{(data) => <Overview plan={data} />}</Loaded>
    </Page>
  );
}
