// A table's history. `versions` is always oldest first.
import type { Version } from "../api/types";
import { count, counted, localTime, signed } from "../parts/format";
import { Grid, type GridColumn } from "../parts/Grid";
import { PlanLink } from "../parts/Links";
import { FullTime } from "../parts/Time";
import { hrefWith } from "../shell/route";
import { RowChart } from "./RowChart";

type SelectProps = { label: string; versions: Version[]; value: string; blank?: string; choose: (id: string) => void };

export function VersionSelect({ label, versions, value, blank, choose }: SelectProps) {
  return (
    <label className="row muted">
      {label}
      <select aria-label={label} value={value} onChange={(event) => choose(event.target.value)}>
        {blank && <option value="">{blank}</option>}
        {versions.toReversed().map(({ id, number, rows, created }) => (
          <option key={id} value={id}>
            v{number} · {counted(rows, "row")} · {localTime(created)}
          </option>
        ))}
        {value && !versions.some(({ id }) => id === value) && <option>{value}</option>}
      </select>
    </label>
  );
}

type Step = Version & { change?: number };

const columns: GridColumn<Step>[] = [
  {
    title: "Version",
    width: 90,
    cell: ({ id, number }) => <a href={hrefWith({ tab: undefined, offset: undefined, version: id })}>v{number}</a>,
  },
  { title: "Id", width: 230, grow: 1, cell: ({ id }) => <code className="muted">{id}</code> },
  { title: "Rows", width: 120, numeric: true, cell: ({ rows }) => count(rows) },
  {
    title: "Change",
    width: 110,
    numeric: true,
    cell: ({ change }) =>
      change !== undefined && (
        <span className={change ? `toned ${change > 0 ? "good" : "bad"}` : "muted"}>{signed(change)}</span>
      ),
  },
  { title: "Committed", width: 220, cell: ({ created }) => <FullTime of={created} /> },
  { title: "Plan", width: 110, cell: ({ plan, trx }) => <PlanLink id={plan} run={trx} /> },
  {
    title: "Compare",
    width: 90,
    cell: ({ id }) => <a href={hrefWith({ tab: "diff", from: undefined, to: id })}>Diff</a>,
  },
];

export function VersionsView({ versions, chosen }: { versions: Version[]; chosen: Version }) {
  const steps = versions
    .map((version, index): Step => {
      const before = versions[index - 1];
      return { ...version, change: before && version.rows - before.rows };
    })
    .reverse();
  const selected = steps.findIndex(({ id }) => id === chosen.id);
  return (
    <>
      <RowChart versions={versions} chosen={chosen} />
      <Grid label="Versions" rows={steps} columns={columns} rowKey={({ id }) => id} selected={selected} />
    </>
  );
}
