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
  const topics = useLive<Topic[]>("/topics", { every: 2000 });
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
      query={topics}
      rows={(all) => all}
      columns={columns}
      rowKey={({ name }) => name}
      words={({ status, kind }) => [status, kind]}
      footer={
        topics.data?.length === 1 && (
          <Empty icon={Radio} title="No dataset has a topic yet" example="notifications: {enabled: true, topic: audit}">
            The topic _failures logs this project's failed runs and plans. To log a dataset's changes too, name a topic
            in its file.
          </Empty>
        )
      }
    />
  );
}
