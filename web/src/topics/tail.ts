import { useEffect, useRef, useState } from "react";
import { get, getExactly, hasCode, queryString } from "../api/client";
import { repeat, useIsVisible, waitSeconds } from "../api/follow";
import type { Topic, TopicEvent } from "../api/types";

export const tailEvents = 200;

/** A topic's newest events, newest first. It skips ahead rather than fall behind. */
export function useTail(route: string, isPaused: boolean): { events: TopicEvent[]; error?: Error } {
  const [events, setEvents] = useState<TopicEvent[]>([]);
  const [error, setError] = useState<Error>();
  const seen = useRef(0);
  const isFollowing = useIsVisible() && !isPaused;
  useEffect(() => {
    if (!isFollowing) return;
    return repeat(
      async (signal) => {
        const topic = await get<Topic>(route, signal);
        const after = Math.max(seen.current, topic.last - Math.min(topic.events, tailEvents));
        const query = queryString({ after, limit: tailEvents, wait: waitSeconds });
        const page = await getExactly<{ events: TopicEvent[]; next: number }>(`${route}/events${query}`, signal);
        const followsOn = after === seen.current;
        seen.current = page.next;
        setEvents((old) => [...page.events.toReversed(), ...(followsOn ? old : [])].slice(0, tailEvents));
      },
      // The sidebar tells of a lost server, and a cursor that retention overtook is moved on by the next step.
      (thrown) =>
        setError(hasCode(thrown, "unavailable") || hasCode(thrown, "conflict") ? undefined : (thrown as Error)),
    );
  }, [route, isFollowing]);
  return { events, error };
}
