// Users' rows. A row's number opens it, with its values in full.
import { useMemo, useState } from "react";
import type { Rows } from "../api/types";
import { Dialog } from "./Dialog";
import { Facts } from "./Facts";
import { abridged, count, valueText } from "./format";
import { Grid, type GridColumn } from "./Grid";

const Null = () => <span className="null">null</span>;

function widthOf(texts: string[]): number {
  const characterWidth = 7.6;
  const longest = Math.max(...texts.map((text) => text.length));
  return Math.min(420, Math.max(80, Math.ceil(longest * characterWidth) + 28));
}

type Props = { label: string; data: Rows; offset?: number; rowClass?: (row: unknown[]) => string | undefined };

export function DataGrid({ label, data, offset = 0, rowClass }: Props) {
  const [opened, setOpened] = useState<{ number: number; row: unknown[] }>();
  const columns = useMemo((): GridColumn<unknown[]>[] => {
    const sample = data.rows.slice(0, 200);
    const numbers: GridColumn<unknown[]> = {
      title: "#",
      width: widthOf([count(offset + data.rows.length)]) - 16,
      numeric: true,
      cell: (row, index) => (
        <button type="button" className="plain muted" onClick={() => setOpened({ number: offset + index + 1, row })}>
          {count(offset + index + 1)}
        </button>
      ),
    };
    return [
      numbers,
      ...data.columns.map(({ name, type }, at) => ({
        title: (
          <span title={`${name} ${type}`}>
            <bdi>{name}</bdi> <small>{type}</small>
          </span>
        ),
        width: widthOf([`${name} ${type}`, ...sample.map((row) => valueText(row[at]))]),
        numeric: /^(u?int|float|decimal)/i.test(type),
        cell: (row: unknown[]) => (row[at] == null ? <Null /> : <code>{abridged(valueText(row[at]))}</code>),
      })),
    ];
  }, [data, offset]);
  const inFull = (value: unknown) => (value == null ? <Null /> : <code className="whole">{valueText(value, 2)}</code>);
  return (
    <>
      <Grid label={label} rows={data.rows} columns={columns} rowClass={rowClass} />
      {opened && (
        <Dialog title={`Row ${count(opened.number)}`} close={() => setOpened(undefined)}>
          <Facts of={data.columns.map(({ name }, at) => [name, inFull(opened.row[at])])} />
        </Dialog>
      )}
    </>
  );
}
