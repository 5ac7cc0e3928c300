// The replies of docs/http-api.md, as far as the console reads them.

export type Role = "reader" | "application" | "developer" | "admin";
export type Me = { user: string; roles: Record<string, Role> };
export type Project = { name: string; description: string };

export type RunStatus = "waiting" | "running" | "committed" | "skipped" | "failed" | "blocked" | "held" | "canceled";
export type PlanStatus = "running" | "succeeded" | "failed" | "canceled";
export type FunctionKind = "publisher" | "stream_publisher" | "dataset" | "transformer" | "subscriber";

export type RunName = { function: string; run: string; plan: string };

export type GraphFunction = {
  name: string;
  kind: FunctionKind;
  connector: string | null;
  enabled: boolean;
  paused: string | null;
  /** Its state. */
  stream: string | null;
  failure: { run: string; plan: string } | null;
  inputs: string[];
  triggers: string[];
  outputs: string[];
  cron: { mask: string; timezone: string; next: string | null } | null;
  run: { id: string; plan: string; status: RunStatus; ended: string | null; warning_count: number } | null;
};
export type Graph = { revision: number; functions: GraphFunction[] };

type Refresh = { refresh: "incremental" | "full" | null; refresh_reason: string | null };

export type FunctionDetail = Refresh & {
  collection: string;
  name: string;
  stale: boolean;
  checks: { name: string }[];
  description: string;
  inputs: string[];
  trigger: string;
  retries: number;
  timeout: number | null;
  on_failure: string;
  backlog: number;
  stream: { state: string; lag_seconds: number | null; pending_rows: number; error: string | null } | null;
  file: string;
  line: number;
};

export type VersionName = { table: string; version: string; number: number; rows: number; removed: boolean };
/** The one thing that helps against a failure. */
type Remedy = { kind: "recover" | "edit" | "enable" | "settle" | "wait"; text: string };
export type Check = { table: string; name: string; failed: number; on_fail: string };
export type Run = Refresh & {
  id: string;
  plan: string;
  function: string;
  status: RunStatus;
  reason: string;
  error: string | null;
  traceback: string | null;
  action: Remedy | null;
  waits_for: RunName | null;
  warnings: string[];
  checks: Check[];
  metadata: Record<string, unknown>;
  seconds: Record<"waiting" | "reading" | "computing" | "writing" | "committing", number> | null;
  peak_memory_bytes: number | null;
  attempts: number;
  started: string | null;
  ended: string | null;
  rows: number | null;
  outputs: VersionName[];
};
export type PlanSummary = {
  id: string;
  status: PlanStatus;
  function: string;
  cause: string;
  opened: string;
  warning_count: number;
};
export type ListedPlan = PlanSummary & { failed: string[] };
export type Plan = PlanSummary & { runs: Run[]; may_recover: boolean; may_cancel: boolean };
export type Log = { attempt: number; text: string };

export type Failure = RunName & {
  cause: string;
  count: number;
  /** Whether older failures were left out of `count` and `since`. */
  is_partial: boolean;
  has_unlisted_causes: boolean;
  since: string;
  holds: boolean;
  waiting: number;
  action: Remedy;
};
export type Attention = {
  failures: Failure[];
  lagging: { function: string; reason: string; waiting: number; lag_seconds: number | null }[];
  disk: string | null;
};

export type Table = {
  collection: string;
  name: string;
  writer: string | null;
  versions: number;
  rows: number | null;
  updated: string | null;
  stale: boolean;
  late: boolean;
};
export type Column = { name: string; type: string };
export type Rows = { columns: Column[]; rows: unknown[][] };
export type Version = {
  id: string;
  number: number;
  rows: number;
  plan: string;
  trx: string;
  created: string;
  keys: string[];
};
export type Diff = {
  to: Version;
  keys: string[];
  inserted: number;
  updated: number;
  deleted: number;
  schema_changes: { column: string; from: string | null; to: string | null }[];
  columns_moved: boolean;
  sample: Record<string, unknown>[];
};
export type RunLink = { function: string; trx: string; plan: string; code_version: string };
export type Lineage = { run: RunLink; inputs: VersionName[]; readers: (RunLink & { outputs: VersionName[] })[] };

export type Topic = {
  name: string;
  kind: string;
  status: "ok" | "retrying" | "stopped" | "retired" | "paused";
  retention: string;
  events: number;
  last: number;
  lag: number | null;
  waiting_since: string | null;
  parked: number | null;
  last_error: string | null;
  next_attempt: string | null;
};
export type TopicEvent = { seq: number; time: string; event: string; dataset: string; body: unknown; reason?: string };

export type Collection = {
  name: string;
  connection: { type: string; fields: Record<string, string>; revision?: number } | null;
};
export type Dataset = { name: string; location?: Record<string, unknown>; state: string; error: string | null };
