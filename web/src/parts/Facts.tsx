import type { ReactNode } from "react";

export type Fact = [name: string, value: ReactNode];

/** Names and values, in two columns or as a row of tiles. One with no value is left out. */
export function Facts({ of, tiles }: { of: Fact[]; tiles?: boolean }) {
  return (
    <dl className={tiles ? "tiles" : "facts"}>
      {[...of.entries()]
        .filter(([, [, value]]) => value != null && value !== false)
        .map(([at, [name, value]]) => (
          <div key={at}>
            <dt>{name}</dt>
            <dd>{value}</dd>
          </div>
        ))}
    </dl>
  );
}
