// A table that renders only the rows in view.
import { useVirtualizer } from "@tanstack/react-virtual";
import { type KeyboardEvent, type MouseEvent, type ReactNode, useEffect, useRef } from "react";

const rowHeight = 36;

export type GridColumn<Row> = {
  title: ReactNode;
  cell: (row: Row, index: number) => ReactNode;
  /** In pixels. */
  width: number;
  /** Its share of any spare width. */
  grow?: number;
  numeric?: boolean;
};

type Props<Row> = {
  label: string;
  rows: Row[];
  columns: GridColumn<Row>[];
  rowKey?: (row: Row) => string | number;
  rowClass?: (row: Row) => string | undefined;
  selected?: number;
};

const controlOf = (row: Element | null | undefined) => row?.querySelector<HTMLElement>("a, button");

function moveFocus(event: KeyboardEvent) {
  if (event.key !== "ArrowDown" && event.key !== "ArrowUp") return;
  const row = (event.target as Element).closest("tr");
  const next = event.key === "ArrowDown" ? row?.nextElementSibling : row?.previousElementSibling;
  const control = controlOf(row ? next : event.currentTarget.querySelector("tbody"));
  if (!control) return;
  event.preventDefault();
  control.focus({ preventScroll: true });
  control.closest("tr")?.scrollIntoView({ block: "nearest" });
}

/** A click anywhere in a row is one on its first link or button, unless it selected text. */
function openRow(event: MouseEvent) {
  const target = event.target as Element;
  if (!target.closest("a, button, dialog") && getSelection()?.isCollapsed) controlOf(target.closest("tr"))?.click();
}

export function Grid<Row>({ label, rows, columns, rowKey, rowClass, selected = -1 }: Props<Row>) {
  const scroller = useRef<HTMLElement>(null);
  const virtual = useVirtualizer({
    count: rows.length,
    getScrollElement: () => scroller.current,
    estimateSize: () => rowHeight,
    overscan: 10,
    paddingEnd: rowHeight, // For the heading.
    scrollPaddingEnd: rowHeight,
  });
  useEffect(() => {
    if (selected >= 0) virtual.scrollToIndex(selected);
  }, [selected, virtual]);

  const gridTemplateColumns = columns
    .map(({ width, grow }) => (grow ? `minmax(${width}px, ${grow}fr)` : `${width}px`))
    .join(" ");
  const minWidth = columns.reduce((sum, { width }) => sum + width, 0);
  const placed = [...columns.entries()];
  const items = virtual.getVirtualItems();
  return (
    <section
      ref={scroller}
      className="grid card"
      aria-label={label}
      // biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard must be able to scroll it.
      tabIndex={0}
      onKeyDown={moveFocus}
      onClick={openRow}
    >
      <table aria-rowcount={rows.length + 1} style={{ minWidth }}>
        <thead>
          <tr style={{ gridTemplateColumns }}>
            {placed.map(([at, { title, numeric }]) => (
              <th key={at} scope="col" className={numeric ? "numeric" : undefined}>
                {title}
              </th>
            ))}
          </tr>
        </thead>
        <tbody style={{ height: rows.length * rowHeight, paddingTop: items[0]?.start }}>
          {items.map(({ index }) => {
            const row = rows[index] as Row;
            return (
              <tr
                key={rowKey?.(row) ?? index}
                aria-rowindex={index + 2}
                aria-current={index === selected || undefined}
                className={rowClass?.(row)}
                style={{ gridTemplateColumns }}
              >
                {placed.map(([at, { cell, numeric }]) => (
                  <td key={at} className={numeric ? "numeric" : undefined}>
                    {cell(row, index)}
                  </td>
                ))}
              </tr>
            );
          })}
        </tbody>
      </table>
    </section>
  );
}
