// The replies of docs/http-api.md, as far as the console reads them.

export type Role = "reader" | "application" | "developer" | "admin";
export type Me = { user: string; roles: Record<string, Role> };
export type Project = { name: string; description: string };

export type RunStatus = "waiting" | "running" | "committed" | "skipped" | "failed" | "blocked" | "held" | "canceled";
export type PlanStatus = "running" | "succeeded" | "failed" | "canceled";
export type FunctionKind = "publisher" | "stream_publisher" | "dataset" | "transformer" | "subscriber";

export type GraphFunction = {
  name: string;
  kind: FunctionKind;
  connector: string | null;
  enabled: boolean;
  inputs: string[];
  triggers: string[];
  outputs: string[];
  cron: { mask: string; timezone: string; next: string | null } | null;
  run: { id: string; plan: string; status: RunStatus; ended: string | null; warning_count: number } | null;
};
export type Graph = { revision: number; functions: GraphFunction[] };

export type FunctionDetail = {
  description: string;
  inputs: string[];
  trigger: string;
  retries: number;
  timeout: number | null;
  on_failure: string;
  paused: string | null;
  backlog: number;
  stream: { state: string; lag_seconds: number | null; pending_rows: number; error: string | null } | null;
  file: string;
  line: number;
};

export type VersionName = { table: string; version: string; number: number; rows: number; removed: boolean };
export type Run = {
  id: string;
  plan: string;
  function: string;
  status: RunStatus;
  reason: string;
  error: string | null;
  traceback: string | null;
  warnings: string[];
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
export type Plan = PlanSummary & { runs: Run[] };
export type Log = { attempt: number; text: string };

export type Table = {
  collection: string;
  name: string;
  writer: string | null;
  versions: number;
  rows: number | null;
  updated: string | null;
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

export type Collection = { name: string; connection: { type: string; fields: Record<string, string> } | null };
export type Dataset = { name: string; location?: Record<string, unknown>; state: string; error: string | null };
