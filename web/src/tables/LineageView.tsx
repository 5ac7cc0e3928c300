// What a version was made from, and what was made from it. Each version leads on to its own lineage.
import { queryString } from "../api/client";
import { useLive } from "../api/queries";
import type { Lineage, RunLink, Version, VersionName } from "../api/types";
import { counted, shortId } from "../parts/format";
import { FunctionLink, PlanLink, VersionLink } from "../parts/Links";
import { Loaded } from "../parts/Loaded";

const mostItems = 100;

function Versions({ of }: { of: VersionName[] }) {
  return (
    <div className="items">
      {of.slice(-mostItems).map((version) => (
        <VersionLink key={version.version} of={version} tab="lineage" />
      ))}
      {of.length > mostItems && <p className="muted">and {counted(of.length - mostItems, "other version")}</p>}
    </div>
  );
}

function Step({ run, outputs }: { run: RunLink; outputs: VersionName[] }) {
  return (
    <div className="card step">
      <FunctionLink name={run.function} />
      <p className="muted">
        plan <PlanLink id={run.plan} run={run.trx} />
        {run.code_version && (
          <>
            {" "}
            · code <code title={run.code_version}>{shortId(run.code_version)}</code>
          </>
        )}
      </p>
      {outputs.length > 0 && <Versions of={outputs} />}
    </div>
  );
}

export function LineageView({ route, name, version }: { route: string; name: string; version: Version }) {
  const lineage = useLive<Lineage>(`${route}/lineage${queryString({ version: version.id })}`);
  const own = { table: name, version: version.id, number: version.number, rows: version.rows, removed: false };
  return (
    <Loaded query={lineage}>
      {({ run, inputs, readers }) => (
        <div className="lineage">
          <section className="stack" aria-label="Made from">
            <h3>Made from</h3>
            {inputs.length > 0 ? (
              <Versions of={inputs} />
            ) : (
              <p className="muted">No table: its data came from outside.</p>
            )}
          </section>
          <section className="stack" aria-label="Made by">
            <h3>Made by</h3>
            <Step run={run} outputs={[own]} />
          </section>
          <section className="stack" aria-label="Read by">
            <h3>Read by</h3>
            {readers.slice(-mostItems).map((reader) => (
              <Step key={reader.trx} run={reader} outputs={reader.outputs} />
            ))}
            {readers.length > mostItems && (
              <p className="muted">and {counted(readers.length - mostItems, "other run")}</p>
            )}
            {readers.length === 0 && <p className="muted">No run has read this version.</p>}
          </section>
        </div>
      )}
    </Loaded>
  );
}
