// The types that the page's own modules share.

/** What an element can hold. Nothing is drawn for the empty values. */
type Child = Node | string | null | undefined | false | Child[];

/** What the reader has chosen. */
interface Address {
  metric?: string;
  status?: string;
  tag?: string;
  search?: string;
  /** The key of an error, whose trials are listed. */
  error?: string;
  /** The one case that is listed. */
  only?: string;
  /** The case that is open, its trial, and the trial beside that. */
  case?: string;
  trial?: string;
  beside?: string;
  variant?: string;
}

/** Decoded JSON. A number, `true`, `false` or `null` is kept as it was written. */
type Value = string | { literal: string } | Value[] | Fields;
interface Fields extends Map<string, Value> {}

interface ValueOptions {
  /** Whether a long text shows only its start at first. */
  folds?: boolean;
  /** Whether a text is Markdown even if it has few marks of that. */
  isProse?: boolean;
  /** Whether a text is never read as JSON or Markdown. */
  isExact?: boolean;
}

/** A case, as the chosen metric scores it. */
interface Line {
  index: number;
  row: Row;
  scored: Scored;
}

/** The trials of a case that a filter keeps. */
interface Match extends Line {
  columns: number[];
}

interface Status {
  name: string;
  /** The mark of the square that stands for it. */
  sample?: string;
  /** Whether a trial has it. A status of whole cases has no such test. */
  has?: (mark: string) => boolean;
}
