// Which function feeds which.
import type { GraphFunction } from "../api/types";

/** `triggers` is false where `to` only reads the tables. */
export type Wire = { from: string; to: string; triggers: boolean };

export function wiresOf(functions: GraphFunction[]): Wire[] {
  const writers = new Map(functions.flatMap(({ name, outputs }) => outputs.map((table) => [table, name] as const)));
  return functions.flatMap(({ name, inputs, triggers }) => {
    const feeders = new Map<string | undefined, boolean>();
    for (const table of inputs) feeders.set(writers.get(table), false);
    for (const table of triggers) feeders.set(writers.get(table), true);
    return [...feeders].flatMap(([from, triggers]) => (from && from !== name ? [{ from, to: name, triggers }] : []));
  });
}

export type Neighbours = Map<string, string[]>;

export function neighbours(wires: Wire[], ...directions: ("upstream" | "downstream")[]): Neighbours {
  const found: Neighbours = new Map();
  for (const direction of directions) {
    for (const { from, to } of wires) {
      const [here, there] = direction === "downstream" ? [from, to] : [to, from];
      if (!found.get(here)?.push(there)) found.set(here, [there]);
    }
  }
  return found;
}

export function reach(start: string, next: Neighbours): Set<string> {
  const reached = new Set([start]);
  for (const name of reached) for (const other of next.get(name) ?? []) reached.add(other);
  return reached;
}

/** The function, all that feeds it and all that it feeds. */
export const lineageOf = (name: string, wires: Wire[]): Set<string> =>
  new Set([...reach(name, neighbours(wires, "upstream")), ...reach(name, neighbours(wires, "downstream"))]);

/** The functions, and those one wire away. */
export function surroundingsOf(names: string[], wires: Wire[]): Set<string> {
  const next = neighbours(wires, "upstream", "downstream");
  return new Set(names.flatMap((name) => [name, ...(next.get(name) ?? [])]));
}
