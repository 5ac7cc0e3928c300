import { useQuery } from "@tanstack/react-query";
import { get } from "../api/client";
import { Notice } from "../parts/Notice";

const recheckMs = 2000;

export function PausedBanner() {
  const { data } = useQuery({
    queryKey: ["server"],
    queryFn: ({ signal }) => get<{ paused: boolean }>("/server", signal),
    refetchInterval: ({ state }) => (state.data?.paused ? recheckMs : false),
  });
  if (!data?.paused) return null;
  return (
    <aside className="banner" aria-label="Paused">
      <Notice tone="warn">
        The server is paused, as its data folder is a restored backup or a copy. Subscribers wait, and streams,
        schedules, outside topics and outside datasets are off. Once the original has stopped for good, run{" "}
        <code>tablecast server resume</code>.
      </Notice>
    </aside>
  );
}
