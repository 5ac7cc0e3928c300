// A page that is one grid with a filter.
import type { UseQueryResult } from "@tanstack/react-query";
import { SearchX } from "lucide-react";
import type { ReactNode } from "react";
import { Empty } from "./Empty";
import { Filter, matcher, useFilter } from "./Filter";
import { count } from "./format";
import { Grid, type GridColumn } from "./Grid";
import { Loaded } from "./Loaded";
import { Page } from "./Page";

type Props<Data, Row> = {
  title: string;
  query: UseQueryResult<Data>;
  rows: (data: Data) => Row[];
  columns: GridColumn<Row>[];
  rowKey: (row: Row) => string;
  /** What the filter looks in, besides the key. */
  words: (row: Row) => unknown[];
  empty?: ReactNode;
  footer?: ReactNode;
};

export function Listing<Data, Row>({ title, query, rows, columns, rowKey, words, empty, footer }: Props<Data, Row>) {
  const matches = matcher(useFilter());
  const all = query.data === undefined ? [] : rows(query.data);
  const shown = all.filter((row) => matches([rowKey(row), ...words(row)].join(" ")));
  const tally = shown.length === all.length ? count(all.length) : `${count(shown.length)} of ${count(all.length)}`;
  return (
    <Page title={title} badge={all.length > 0 && tally} tools={all.length > 0 && <Filter />}>
      <Loaded query={query}>
        {() => {
          if (all.length === 0) return empty;
          if (shown.length === 0) return <Empty icon={SearchX} title="Nothing matches the filter" />;
          return <Grid label={title} rows={shown} columns={columns} rowKey={rowKey} />;
        }}
      </Loaded>
      {footer}
    </Page>
  );
}
