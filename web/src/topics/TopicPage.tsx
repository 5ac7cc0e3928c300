import { useQuery } from "@tanstack/react-query";
import { CircleCheck, Pause, Play, Radio, Send } from "lucide-react";
import { useState } from "react";
import { getExactly, path, post } from "../api/client";
import { useLive } from "../api/queries";
import type { Topic, TopicEvent } from "../api/types";
import { Action } from "../parts/Action";
import { Dialog } from "../parts/Dialog";
import { Empty } from "../parts/Empty";
import { Facts } from "../parts/Facts";
import { abridged, count, counted, valueText } from "../parts/format";
import { Grid, type GridColumn } from "../parts/Grid";
import { Loaded } from "../parts/Loaded";
import { Notice } from "../parts/Notice";
import { chosenTab, Page, Tabs } from "../parts/Page";
import { Status } from "../parts/Status";
import { Time } from "../parts/Time";
import { useRoute } from "../shell/route";
import { useProject } from "../shell/session";
import { tailEvents, useTail } from "./tail";

function Events({ events }: { events: TopicEvent[] }) {
  const [opened, setOpened] = useState<TopicEvent>();
  const columns: GridColumn<TopicEvent>[] = [
    {
      title: "Seq",
      width: 100,
      numeric: true,
      cell: (event) => (
        <button type="button" className="plain" onClick={() => setOpened(event)}>
          {count(event.seq)}
        </button>
      ),
    },
    { title: "Time", width: 110, cell: ({ time }) => <Time of={time} /> },
    { title: "Event", width: 170, cell: ({ event }) => event },
    { title: "Dataset", width: 120, cell: ({ dataset }) => dataset },
    { title: "Body", width: 300, grow: 1, cell: ({ body }) => <code>{abridged(valueText(body))}</code> },
  ];
  return (
    <>
      <Grid label="Events" rows={events} columns={columns} rowKey={({ seq }) => seq} />
      {opened && (
        <Dialog title={`Event ${count(opened.seq)}: ${opened.event}`} close={() => setOpened(undefined)}>
          {opened.reason && <Notice tone="bad">{opened.reason}</Notice>}
          <pre>{valueText(opened.body, 2)}</pre>
        </Dialog>
      )}
    </>
  );
}

function Tail({ route, isPaused }: { route: string; isPaused: boolean }) {
  const { events, error } = useTail(route, isPaused);
  if (error) return <Notice tone="bad">{error.message}</Notice>;
  if (events.length > 0) return <Events events={events} />;
  return (
    <Empty icon={Radio} title="Waiting for events">
      They appear here as they are written.
    </Empty>
  );
}

function Parked({ route, topic }: { route: string; topic: Topic }) {
  const parked = useQuery({
    queryKey: ["parked", route, topic.parked],
    queryFn: ({ signal }) => getExactly<{ events: TopicEvent[] }>(`${route}/parked?limit=${tailEvents}`, signal),
  });
  const none = (
    <Empty icon={CircleCheck} title="No event is parked">
      One that the receiver refuses waits here, while later ones go on.
    </Empty>
  );
  return <Loaded query={parked}>{({ events }) => (events.length > 0 ? <Events events={events} /> : none)}</Loaded>;
}

function Overview({ route, topic }: { route: string; topic: Topic }) {
  const [isPaused, setPaused] = useState(false);
  const tabs: [string, ...string[]] = topic.lag === null ? ["Tail"] : ["Tail", "Parked"];
  const tab = chosenTab(tabs, useRoute().parameters.tab);
  return (
    <>
      <Facts
        tiles
        of={[
          ["Kind", topic.kind],
          ["Events", count(topic.events)],
          ["Retention", topic.retention],
          ["Lag", topic.lag !== null && counted(topic.lag, "event")],
          ["Oldest waiting", topic.waiting_since && <Time key="oldest" of={topic.waiting_since} />],
          ["Next attempt", topic.next_attempt && <Time key="next" of={topic.next_attempt} />],
          ["Parked", topic.lag !== null && count(topic.parked)],
        ]}
      />
      {topic.last_error && topic.status !== "ok" && <Notice tone="warn">{topic.last_error}</Notice>}
      <Tabs names={tabs} current={tab}>
        {tab === "Tail" && (
          <button type="button" className="button" onClick={() => setPaused(!isPaused)}>
            {isPaused ? <Play /> : <Pause />}
            {isPaused ? "Resume" : "Pause"}
          </button>
        )}
      </Tabs>
      {tab === "Tail" ? <Tail route={route} isPaused={isPaused} /> : <Parked route={route} topic={topic} />}
    </>
  );
}

export function TopicPage({ name }: { name: string }) {
  const route = useProject().api + path("topics", name);
  const topic = useLive<Topic>(path("topics", name), { every: 1000 });
  const { status, parked } = topic.data ?? {};
  const isStuck = Boolean(parked) || status === "retrying" || status === "stopped";
  return (
    <Page
      within="Topics"
      title={name}
      badge={status && <Status of={status} />}
      tools={isStuck && <Action label="Resend" icon={Send} act={() => post(`${route}/resend`)} />}
    >
      <Loaded query={topic}>{(data) => <Overview route={route} topic={data} />}</Loaded>
    </Page>
  );
}
