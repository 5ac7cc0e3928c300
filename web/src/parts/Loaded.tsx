import type { UseQueryResult } from "@tanstack/react-query";
import { LoaderCircle, Lock, SearchX } from "lucide-react";
import type { ReactNode } from "react";
import { hasCode } from "../api/client";
import { Empty } from "./Empty";

export const Spinner = () => <LoaderCircle className="loading" role="img" aria-label="Loading" />;

/** Shows a query's data, or why there is none. What was read stays while the server is out of reach. */
export function Loaded<T>({ query, children }: { query: UseQueryResult<T>; children: (data: T) => ReactNode }) {
  const { data, error } = query;
  if (data !== undefined && (!error || hasCode(error, "unavailable"))) return children(data);
  if (!error) return <Spinner />;
  if (hasCode(error, "not_found"))
    return (
      <Empty icon={SearchX} title="Not found">
        {error.message}
      </Empty>
    );
  if (hasCode(error, "forbidden"))
    return (
      <Empty icon={Lock} title="Your role does not allow this">
        {error.message}
      </Empty>
    );
  const retry = (
    <button type="button" className="button" onClick={() => query.refetch()}>
      Try again
    </button>
  );
  return (
    <Empty title="This could not be loaded" action={retry}>
      {error.message}
    </Empty>
  );
}
