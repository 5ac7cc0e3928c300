// One version's rows and columns.
import { ChevronLeft, ChevronRight, ChevronsLeft, ChevronsRight, Table2 } from "lucide-react";
import { getRows, queryString } from "../api/client";
import { useFixed } from "../api/queries";
import type { Column, Version } from "../api/types";
import { DataGrid } from "../parts/DataGrid";
import { Empty } from "../parts/Empty";
import { count } from "../parts/format";
import { Grid, type GridColumn } from "../parts/Grid";
import { IconButton } from "../parts/IconButton";
import { Loaded } from "../parts/Loaded";
import { go, hrefWith, useRoute } from "../shell/route";

const pageRows = 200;

type Props = { route: string; version: Version };

export function RowsView({ route, version }: Props) {
  const lastPage = Math.max(0, Math.ceil(version.rows / pageRows) - 1) * pageRows;
  const wanted = Math.max(0, Math.trunc(Number(useRoute().parameters.offset)) || 0);
  const offset = wanted < version.rows ? wanted : lastPage;
  const page = useFixed(
    `${route}/data${queryString({ version: version.id, offset, len: pageRows })}`,
    async (...read) => ({
      ...(await getRows(...read)),
      offset,
    }),
  );
  if (version.rows === 0) return <Empty icon={Table2} title="This version has no rows" />;
  // Paging pins the version, so that a commit does not move the rows under the reader.
  const turnTo = (to: number) => () => go(hrefWith({ version: version.id, offset: Math.max(0, to) || undefined }));
  return (
    <>
      <Loaded query={page}>
        {(data) => <DataGrid key={data.offset} label="Rows" data={data} offset={data.offset} />}
      </Loaded>
      <div className="row end">
        <span className="muted">
          {count(offset + 1)}–{count(Math.min(offset + pageRows, version.rows))} of {count(version.rows)}
        </span>
        <IconButton icon={ChevronsLeft} label="First page" disabled={offset === 0} onClick={turnTo(0)} />
        <IconButton
          icon={ChevronLeft}
          label="Previous page"
          disabled={offset === 0}
          onClick={turnTo(offset - pageRows)}
        />
        <IconButton
          icon={ChevronRight}
          label="Next page"
          disabled={offset >= lastPage}
          onClick={turnTo(offset + pageRows)}
        />
        <IconButton icon={ChevronsRight} label="Last page" disabled={offset >= lastPage} onClick={turnTo(lastPage)} />
      </div>
    </>
  );
}

export function SchemaView({ route, version }: Props) {
  const schema = useFixed<Column[]>(`${route}/schema${queryString({ version: version.id })}`);
  const columns: GridColumn<Column>[] = [
    { title: "#", width: 64, numeric: true, cell: (_, index) => <span className="muted">{index + 1}</span> },
    { title: "Column", width: 200, grow: 1, cell: ({ name }) => name },
    { title: "Type", width: 200, grow: 2, cell: ({ type }) => <code title={type}>{type}</code> },
    { title: "Key", width: 90, cell: ({ name }) => version.keys.includes(name) && <span className="tag">key</span> },
  ];
  return <Loaded query={schema}>{(data) => <Grid label="Schema" rows={data} columns={columns} />}</Loaded>;
}
