import { Equal } from "lucide-react";
import { useState } from "react";
import { get, getExactly, queryString } from "../api/client";
import { useFixed } from "../api/queries";
import type { Column, Diff, Rows, Version } from "../api/types";
import { DataGrid } from "../parts/DataGrid";
import { Empty } from "../parts/Empty";
import { count } from "../parts/format";
import { Loaded, Spinner } from "../parts/Loaded";
import { Notice } from "../parts/Notice";
import { go, hrefWith, useRoute } from "../shell/route";
import { useProject } from "../shell/session";
import { VersionSelect } from "./Versions";

const sampleRows = 100;
const changes = { i: "inserted", u: "updated", d: "deleted" } as const;
const tones = { inserted: "good", updated: "warn", deleted: "bad" } as const;
type Change = keyof typeof tones;

function sampleOf({ sample, deleted, schema_changes }: Diff, current: Column[]): Rows {
  // Deleted rows are as they were, with the columns that have been dropped since.
  const dropped = schema_changes.flatMap(({ column, from, to }) => (from && !to ? [{ name: column, type: from }] : []));
  const schema = deleted > 0 ? [...current, ...dropped] : current;
  // It is called _op unless the table has such a column.
  const op = Object.keys(sample[0] ?? {}).find((key) => !schema.some(({ name }) => name === key)) ?? "";
  return {
    columns: [{ name: "change", type: "" }, ...schema],
    rows: sample.map((row) => [
      changes[row[op] as keyof typeof changes],
      ...schema.map(({ name }) => row[name] ?? null),
    ]),
  };
}

function columnChange({ column, from, to }: Diff["schema_changes"][number]): string {
  if (from && to) return `The column ${column} changed from ${from} to ${to}.`;
  return `The column ${column} (${to ?? from}) was ${to ? "added" : "dropped"}.`;
}

function Differences({ diff, sample }: { diff: Diff; sample: Rows }) {
  const notes = [
    ...diff.schema_changes.map(columnChange),
    ...(diff.columns_moved ? ["The columns are in another order."] : []),
  ];
  const total = diff.inserted + diff.updated + diff.deleted;
  return (
    <>
      <div className="row">
        {Object.values(changes).map((change) => (
          <span key={change} className={`status ${diff[change] ? tones[change] : "idle"}`}>
            {count(diff[change])} {change}
          </span>
        ))}
        <span className="muted">
          {diff.keys.length > 0
            ? `Matched by ${diff.keys.join(", ")}; an updated row shows its new values.`
            : "With no keys, a changed row is one deleted and one inserted."}
          {sample.rows.length < total && ` Showing up to ${sampleRows} of each kind.`}
        </span>
      </div>
      {notes.length > 0 && <Notice tone="warn">{notes.join("\n")}</Notice>}
      {total === 0 ? (
        <Empty icon={Equal} title="The rows are the same" />
      ) : (
        <DataGrid label="Changed rows" data={sample} rowClass={([change]) => `tinted ${tones[change as Change]}`} />
      )}
    </>
  );
}

export function DiffView({ route, versions, version }: { route: string; versions: Version[]; version: Version }) {
  // A diff can be costly, so it does not follow new commits.
  const [opening] = useState(version.id);
  const { from, to = opening } = useRoute().parameters;
  const { api } = useProject();
  const diff = useFixed(`${route}/diff${queryString({ from, to, len: sampleRows })}`, async (address, signal) => {
    const found = await getExactly<Diff>(address, signal);
    const schema = await get<Column[]>(`${api}${route}/schema${queryString({ version: found.to.id })}`, signal);
    return { diff: found, sample: sampleOf(found, schema) };
  });
  return (
    <>
      <div className="row">
        <VersionSelect
          label="From"
          versions={versions}
          value={from ?? ""}
          blank="The version before"
          choose={(id) => go(hrefWith({ from: id, to }))}
        />
        <VersionSelect label="To" versions={versions} value={to} choose={(id) => go(hrefWith({ to: id }))} />
      </div>
      {diff.isPlaceholderData ? <Spinner /> : <Loaded query={diff}>{(data) => <Differences {...data} />}</Loaded>}
    </>
  );
}
