import { Table2 } from "lucide-react";
import type { ReactNode } from "react";
import { memberPath, queryString } from "../api/client";
import { tableName, useLive, useTables } from "../api/queries";
import type { Version } from "../api/types";
import { Empty } from "../parts/Empty";
import { Facts } from "../parts/Facts";
import { count } from "../parts/format";
import { FunctionLink, PlanLink } from "../parts/Links";
import { Loaded } from "../parts/Loaded";
import { useHistoryLimit } from "../parts/Older";
import { chosenTab, Page, Tabs } from "../parts/Page";
import { Time } from "../parts/Time";
import { go, hrefWith, useRoute } from "../shell/route";
import { RowsView, SchemaView } from "./Contents";
import { DiffView } from "./DiffView";
import { LineageView } from "./LineageView";
import { SqlBox } from "./SqlBox";
import { VersionSelect, VersionsView } from "./Versions";

const tabs = ["Rows", "Schema", "Versions", "Diff", "Lineage", "SQL"] as const;

type Props = { name: string; versions: Version[]; version: Version; older: ReactNode };

function Views({ name, versions, version, older }: Props) {
  const { parameters } = useRoute();
  const table = useTables().data?.find((candidate) => tableName(candidate) === name);
  const tab = chosenTab([...tabs], parameters.tab);
  const route = memberPath("tables", name);
  return (
    <>
      <Facts
        tiles
        of={[
          ["Rows", count(version.rows)],
          ["Versions", count(table?.versions)],
          ["Committed", <Time key="time" of={version.created} />],
          ["Written by", table?.writer && <FunctionLink key="writer" name={table.writer} />],
          ["Plan", <PlanLink key="plan" id={version.plan} run={version.trx} />],
          ["Keys", version.keys.join(", ") || null],
        ]}
      />
      <Tabs names={[...tabs]} current={tab}>
        {tab !== "Diff" && (
          <VersionSelect
            label="Version"
            versions={versions}
            value={parameters.version ? version.id : ""}
            blank="Latest"
            choose={(id) => go(hrefWith({ version: id, offset: undefined }))}
          />
        )}
      </Tabs>
      {tab === "Rows" && <RowsView route={route} version={version} />}
      {tab === "Schema" && <SchemaView route={route} version={version} />}
      {tab === "Versions" && <VersionsView versions={versions} chosen={version} />}
      {tab === "Diff" && <DiffView route={route} versions={versions} version={version} />}
      {tab === "Lineage" && <LineageView route={route} name={name} version={version} />}
      {tab === "SQL" && <SqlBox table={{ name, version: version.id }} />}
      {(tab === "Versions" || tab === "Diff") && older}
    </>
  );
}

/** The address can name a version that is older than those listed, or name one as HEAD~3. */
function Unlisted({ wanted, ...rest }: Omit<Props, "version"> & { wanted: string }) {
  const found = useLive<[Version]>(`${memberPath("tables", rest.name)}/versions${queryString({ version: wanted })}`);
  return <Loaded query={found}>{([version]) => <Views {...rest} version={version} />}</Loaded>;
}

export function TablePage({ name }: { name: string }) {
  const { limit, older } = useHistoryLimit();
  const history = useLive<Version[]>(`${memberPath("tables", name)}/versions?limit=${limit}`, { keepOld: true });
  const wanted = useRoute().parameters.version;
  return (
    <Page within="Tables" title={name}>
      <Loaded query={history}>
        {(versions) => {
          const shared = { name, versions, older: older(versions.length, "versions") };
          const version = wanted ? versions.find(({ id }) => id === wanted) : versions.at(-1);
          if (version) return <Views {...shared} version={version} />;
          if (wanted) return <Unlisted {...shared} wanted={wanted} />;
          return (
            <Empty icon={Table2} title="This table has no version yet">
              It gets one when the function that writes it first commits.
            </Empty>
          );
        }}
      </Loaded>
    </Page>
  );
}
