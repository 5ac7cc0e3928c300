import { useMutation } from "@tanstack/react-query";
import { Play, Square, SquareTerminal } from "lucide-react";
import { useEffect, useRef, useState } from "react";
import { getRows } from "../api/client";
import { tableName, useTables } from "../api/queries";
import { DataGrid } from "../parts/DataGrid";
import { Empty } from "../parts/Empty";
import { count, counted, duration } from "../parts/format";
import { Spinner } from "../parts/Loaded";
import { Notice } from "../parts/Notice";
import { Page } from "../parts/Page";
import { hrefWith, replace, useRoute } from "../shell/route";
import { useProject } from "../shell/session";

const mostRows = 1000;

const quoted = (name: string): string => `"${name.replaceAll('"', '""')}"`;

/** With a `table`, its bare name means that version. A query in the address is shown, and runs only when asked. */
export function SqlBox({ table }: { table?: { name: string; version: string } }) {
  const { api } = useProject();
  const [collection, name = ""] = table?.name.split("/") ?? [];
  const anyTable = useTables().data?.find(({ rows }) => rows !== null);
  const example = table ? quoted(name) : anyTable && tableName(anyTable).split("/").map(quoted).join(".");
  const linked = useRoute().parameters.query;
  const [typed, setTyped] = useState<string>();
  const query = typed ?? linked ?? (example ? `select *\nfrom ${example}\nlimit 100` : "");

  const stop = useRef<AbortController>(null);
  useEffect(() => () => stop.current?.abort(), []);
  const { mutate, reset, data, error, isPending, isIdle } = useMutation({
    gcTime: 0,
    async mutationFn() {
      stop.current?.abort();
      stop.current = new AbortController();
      replace(hrefWith({ query }));
      setTyped(undefined);
      const started = performance.now();
      const body = { query, collection, table: table && `${name}@${table.version}`, len: mostRows + 1 };
      const { columns, rows } = await getRows(`${api}/sql`, stop.current.signal, body);
      return { columns, rows: rows.slice(0, mostRows), isCut: rows.length > mostRows, ms: performance.now() - started };
    },
  });
  const cancel = () => {
    stop.current?.abort();
    reset();
  };

  return (
    <>
      <div className="card sql">
        <textarea
          aria-label="Query"
          spellCheck={false}
          placeholder="select …"
          value={query}
          onChange={(event) => setTyped(event.target.value)}
          onKeyDown={(event) => event.key === "Enter" && (event.ctrlKey || event.metaKey) && mutate()}
        />
        <div className="row">
          <output className="muted grow">
            {data &&
              `${data.isCut ? `The first ${count(mostRows)} rows` : counted(data.rows.length, "row")} in ${duration(data.ms)}`}
          </output>
          <span>
            <kbd>Ctrl</kbd>
            <kbd>Enter</kbd>
          </span>
          <button
            type="button"
            className="button primary"
            disabled={!query.trim()}
            onClick={isPending ? cancel : () => mutate()}
          >
            {isPending ? <Square /> : <Play />}
            {isPending ? "Stop" : "Run"}
          </button>
        </div>
      </div>
      {isPending && <Spinner />}
      {error && (
        <Notice tone="bad">
          <code>{error.message}</code>
        </Notice>
      )}
      {data && <DataGrid label="Result" data={data} />}
      {isIdle && (
        <Empty icon={SquareTerminal} title="Ask in DuckDB's SQL">
          Name a table as <code>collection.table</code>, and an earlier version as <code>collection."table@HEAD^"</code>
          .
        </Empty>
      )}
    </>
  );
}

export const SqlPage = () => (
  <Page title="SQL">
    <SqlBox />
  </Page>
);
