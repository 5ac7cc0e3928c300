// Narrows a page to what the user types, which is kept in the address.
import { ListFilter } from "lucide-react";
import { hrefWith, replace, useRoute } from "../shell/route";

/** Text matches if it holds each of the words, in any case. */
export function matcher(words: string): (text: string) => boolean {
  const wanted = words.toLowerCase().split(/\s+/);
  return (text) => wanted.every((word) => text.toLowerCase().includes(word));
}

export const useFilter = (): string => useRoute().parameters.filter ?? "";

export function Filter() {
  return (
    <label className="filter">
      <ListFilter />
      <input
        type="search"
        aria-label="Filter"
        placeholder="Filter"
        value={useFilter()}
        onChange={(event) => replace(hrefWith({ filter: event.target.value }))}
      />
    </label>
  );
}
