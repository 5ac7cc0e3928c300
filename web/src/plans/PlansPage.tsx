import { History } from "lucide-react";
import { useLive } from "../api/queries";
import type { PlanSummary } from "../api/types";
import { Empty } from "../parts/Empty";
import type { GridColumn } from "../parts/Grid";
import { FunctionLink, PlanLink } from "../parts/Links";
import { Listing } from "../parts/Listing";
import { useHistoryLimit } from "../parts/Older";
import { Outcome } from "../parts/Status";
import { FullTime, Time } from "../parts/Time";

const columns: GridColumn<PlanSummary>[] = [
  { title: "Plan", width: 120, cell: (plan) => <PlanLink id={plan.id} /> },
  { title: "Status", width: 165, cell: (plan) => <Outcome of={plan.status} warnings={plan.warning_count} /> },
  { title: "Started by", width: 200, grow: 1, cell: (plan) => <FunctionLink name={plan.function} /> },
  { title: "Cause", width: 110, cell: (plan) => plan.cause },
  { title: "Opened", width: 220, cell: (plan) => <FullTime of={plan.opened} /> },
  { title: "Age", width: 110, numeric: true, cell: (plan) => <Time of={plan.opened} /> },
];

export function PlansPage() {
  const { limit, older } = useHistoryLimit();
  const plans = useLive<PlanSummary[]>(`/plans?limit=${limit}`, { keepOld: true });
  return (
    <Listing
      title="Plans"
      query={plans}
      rows={(all) => all}
      columns={columns}
      rowKey={(plan) => plan.id}
      words={(plan) => [plan.status, plan.function, plan.cause, plan.warning_count ? "warnings" : null]}
      footer={older(plans.data?.length, "plans")}
      empty={
        <Empty icon={History} title="Nothing has run yet" example="tablecast fn trigger COLLECTION/FUNCTION">
          A trigger, a schedule or a stream opens a plan: one function, and all that its tables set off.
        </Empty>
      }
    />
  );
}
