import { path } from "../api/client";
import { useLive } from "../api/queries";
import type { Log, Run } from "../api/types";
import { Facts } from "../parts/Facts";
import { count } from "../parts/format";
import { FunctionLink, VersionLink } from "../parts/Links";
import { Loaded } from "../parts/Loaded";
import { Notice } from "../parts/Notice";
import { Status } from "../parts/Status";
import { FullTime } from "../parts/Time";

function Logs({ run }: { run: Run }) {
  const logs = useLive<Log[]>(path("runs", run.id, "logs"), { every: run.status === "running" ? 1000 : undefined });
  return (
    <Loaded query={logs}>
      {(all) => {
        // The traceback that ends a failed run's log is already shown above it.
        const ending = run.traceback?.trimEnd() ?? "";
        const trimmed = (text: string) => (text.endsWith(ending) ? text.slice(0, text.length - ending.length) : text);
        const written = all.map((log) => ({ ...log, text: trimmed(log.text.trimEnd()) })).filter(({ text }) => text);
        if (written.length === 0)
          return <p className="muted">{run.started ? "It has printed nothing." : "It has not run."}</p>;
        return written.map(({ attempt, text }) => (
          <div key={attempt}>
            {run.attempts > 1 && <p className="muted">Attempt {attempt}</p>}
            <pre>{text}</pre>
          </div>
        ));
      }}
    </Loaded>
  );
}

export function RunDetail({ run }: { run: Run }) {
  return (
    <section className="card run" aria-label="Run">
      <div className="stack">
        <div className="row">
          <h2 className="clip">
            <FunctionLink name={run.function} />
          </h2>
          <Status of={run.status} />
        </div>
        <Facts
          of={[
            ["Why", run.reason || null],
            ["Started", run.started && <FullTime key="started" of={run.started} />],
            ["Attempts", run.attempts || null],
            ["Rows", run.rows === null ? null : count(run.rows)],
            ["Transaction", <code key="id">{run.id}</code>],
          ]}
        />
        {run.outputs.length > 0 && (
          <>
            <h3>Committed</h3>
            <div className="items">
              {run.outputs.map((output) => (
                <VersionLink key={output.version} of={output} />
              ))}
            </div>
          </>
        )}
      </div>
      <div className="stack">
        {run.error && <Notice tone={run.status === "failed" ? "bad" : "warn"}>{run.error}</Notice>}
        {run.warnings.length > 0 && (
          <section className="stack" aria-label="Warnings">
            <h3>Warnings</h3>
            {run.warnings.map((warning) => (
              <Notice key={warning} tone="warn">
                {warning}
              </Notice>
            ))}
          </section>
        )}
        {run.traceback && (
          <>
            <h3>Traceback</h3>
            <pre className="traceback">{run.traceback}</pre>
          </>
        )}
        <h3>Log</h3>
        <Logs run={run} />
      </div>
    </section>
  );
}
