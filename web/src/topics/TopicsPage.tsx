import { Radio } from "lucide-react";
import { useLive } from "../api/queries";
import type { Topic } from "../api/types";
import { Empty } from "../parts/Empty";
import { count } from "../parts/format";
import type { GridColumn } from "../parts/Grid";
import { NameLink } from "../parts/Links";
import { Listing } from "../parts/Listing";
import { Status } from "../parts/Status";
import { useProject } from "../shell/session";

export function TopicsPage() {
  const { links } = useProject();
  const columns: GridColumn<Topic>[] = [
    { title: "Topic", width: 200, grow: 1, cell: ({ name }) => <NameLink name={name} href={links.topic(name)} /> },
    { title: "Status", width: 130, cell: ({ status }) => <Status of={status} /> },
    { title: "Kind", width: 110, cell: ({ kind }) => kind },
    { title: "Retention", width: 110, cell: ({ retention }) => retention },
    { title: "Events", width: 120, numeric: true, cell: ({ events }) => count(events) },
    { title: "Lag", width: 110, numeric: true, cell: ({ lag }) => count(lag) },
    { title: "Parked", width: 110, numeric: true, cell: ({ parked }) => count(parked) },
  ];
  return (
    <Listing
      title="Topics"
      query={useLive<Topic[]>("/topics", { every: 2000 })}
      rows={(all) => all}
      columns={columns}
      rowKey={({ name }) => name}
      words={({ status, kind }) => [status, kind]}
      empty={
        <Empty icon={Radio} title="There are no topics yet" example="notifications: {enabled: true, topic: audit}">
          A topic is a log of events. Name one in a dataset's file, and apply it.
        </Empty>
      }
    />
  );
}
