// Histories are read from their newest end, a part at a time.
import { useState } from "react";

const firstPart = 200;

/** `older` gives a button that raises `limit`, if a list of that length may have more behind it. */
export function useHistoryLimit() {
  const [limit, setLimit] = useState(firstPart);
  const older = (length: number | undefined, what: string) =>
    length === limit && (
      <button type="button" className="button older" onClick={() => setLimit(limit * 4)}>
        Load older {what}
      </button>
    );
  return { limit, older };
}
