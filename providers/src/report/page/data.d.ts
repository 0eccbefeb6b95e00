// The JSON that the Rust side embeds in a page. Times are in milliseconds.

type Decision = "passed" | "failed" | "inconclusive" | "notEvaluated";

interface About {
  experiment: string;
  variant: string | null;
  runId: string;
  source: string;
  startedAt: string;
  extent: string;
}

/** A sentence, and what it introduces. */
interface Remark {
  text: string;
  quote: string | null;
  command: string | null;
}

interface Verdict {
  decision: Decision;
  reason: string;
  title: string;
  tone: Decision;
  progress: [finished: number, planned: number] | null;
  remarks: Remark[];
}

interface Fact {
  label: string;
  metric?: string | null;
  value: string;
  notes: string[];
}

interface Figure {
  value: number;
  text: string;
}

interface Bar {
  label: string | null;
  decision: Decision;
  axis: {
    isRate: boolean;
    isChange: boolean;
    range: [number, number] | null;
    bound: { atLeast?: number; atMost?: number } | null;
  };
  estimate: Figure;
  interval: [Figure, Figure] | null;
  bound: Figure | null;
}

interface Sequential {
  budget: number;
  early: boolean;
  decisive: number;
  steps: { trials: number; pass: number; fail: number }[];
}

interface Gate {
  name: string;
  required: boolean;
  decision: Decision;
  reason: string;
  method: string;
  bars: Bar[];
  notes: string[];
  detail: { sequential?: Sequential } | null;
}

interface ScoreLine {
  name: string;
  value: string;
  rate: number | null;
  samples: string;
}

interface Histogram {
  least: number;
  most: number;
  isLog: boolean;
  counts: number[];
  median: number;
  p90: number;
}

interface Series {
  total: number;
  levels: number[];
}

interface Timeline {
  span: number;
  succeeded: Series;
  failed: Series;
  parked: Series;
  paused: Series;
}

interface Run extends Verdict {
  about: About;
  facts: Fact[];
  gates: Gate[];
  tests: Listed<{ name: string; passed: string; rate: string; message: string }>;
  errors: Listed<{ message: string; ended: number; retried: number }>;
  publication: {
    status: "notRequested" | "succeeded" | "partiallyFailed" | "failed";
    targets: {
      name: string;
      required: boolean;
      arrived: number;
      failed: number;
      error: string | null;
    }[];
  };
  replay: string | null;
  notices: string[];
  worse: Listed<WorseCase>;
  metrics: Listed<ScoreLine>;
  tags: Listed<ScoreLine>;
  evaluations: [name: string, metrics: Listed<Measurement>][];
  latency: Histogram | null;
  timeline: Timeline | null;
}

interface CaseId {
  id: string;
  /** What stands for it in an address, if `id` may not be unique. */
  key?: string;
}

interface WorseCase extends CaseId {
  variant: string | null;
  base: string;
  new: string;
}

interface RankedTable {
  columns: { title: string; kind: "name" | "words" | "number" | "drawing" }[];
  rows: { cells: string[]; decision: Decision; bar: Bar | null }[];
  legend: string;
}

interface Variant extends Pick<Run, "about" | "replay" | "gates" | "errors"> {
  /** The parts of the path to its own page. */
  link: string[] | null;
  worst: Listed<CaseId & { result: string; why: string | null }>;
}

interface Variants
  extends Verdict,
    Pick<Run, "about" | "facts" | "worse" | "publication" | "notices"> {
  table: RankedTable;
  /** One for each row of the table. */
  variants: Variant[];
}

/** How one case did. */
interface Scored {
  result: string;
  why?: string;
  /** A letter for each trial, as a capital if it needed a retry. */
  marks: string;
  flaky?: true;
}

interface Row extends CaseId, Scored {
  tags?: string[];
  numbers?: number[];
}

/** The cases from the worst. */
type Reading = [row: number, scored: Scored][];

interface Grid {
  /** What `rows` are scored by. */
  metric: string;
  rows: Row[];
  allGates: Reading | null;
  otherMetrics: [name: string, reading: Reading][];
  /** The trials that had each error of the run. */
  errors: { key: string; count: number; cells: [row: number, columns: number[]][] }[];
  expectedFields: string[];
  unlistedCases: number;
  unopenedTrials: number;
}

interface PageText {
  text: string;
  cut?: true;
}

interface Measurement {
  name: string;
  passed?: boolean;
  value?: string;
  notes?: string[];
}

interface Attempt {
  number?: number;
  at: number;
  took: number;
  failed?: [status: "failed" | "timedOut" | "canceled", message: string];
  throttled?: true;
  annotations?: [name: string, text: PageText][];
}

interface Trial {
  output?: PageText;
  error?: string;
  metrics?: Measurement[];
  shortfalls?: string[];
  attempts: Attempt[];
  usage?: { inputTokens: number; outputTokens: number; cost: number };
  links?: [label: string, value: string][];
}

type TrialEntry = [row: number, column: number, trial: Trial, input: PageText | null];

interface Listed<T> {
  first: T[];
  total: number;
}

interface Side {
  result: string;
  marks: string;
  number: number;
  trial: Trial;
}

interface Changed extends CaseId {
  input: PageText;
  base: Side;
  new: Side;
}

interface Comparison extends Verdict {
  base: About;
  new: About;
  cases: number;
  means: [base: string, new: string] | null;
  bars: Bar[];
  table: [[both: number, baseOnly: number, newOnly: number, neither: number], p: string] | null;
  regressed: Listed<Changed>;
  improved: Listed<Changed>;
  onlyInBase: Listed<string>;
  onlyInNew: Listed<string>;
  edited: Listed<string>;
  expectedFields: string[];
}
