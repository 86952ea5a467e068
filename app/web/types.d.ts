// The types that the scripts' JSDoc comments share. Only the type checker reads this file.

// What the REST API answers, as far as the page uses it. A test compares these with the OpenAPI document.

type Role = "public" | "search" | "write" | "admin";
type Mark = "relevant" | "irrelevant";
type Fields = Record<string, unknown>;
type Filter = Record<string, unknown>;
type Crop = { x: number; y: number; width: number; height: number };
type Items<T> = { items: T[] };

interface Key {
  id: string;
  name: string;
  role: Role;
  prefix: string | null;
  collections: string[] | null;
  originals: boolean;
  teaches: boolean;
  origins: string[] | null;
  fields: string[] | null;
  filter: Filter | null;
  created: number;
  revoked: number | null;
}

interface CollectionInfo {
  name: string;
  uid: string;
  change: number;
  count: number;
  features: string;
  space: string;
  dimensions: number;
  reads_text: boolean;
  details: boolean;
  can_have_details: boolean;
  notices: string[];
  created: number;
}

interface ImageInfo {
  id: string;
  metadata: Fields;
  file?: { width: number; height: number; format: string; file_size: number; page?: number } | null;
  source?: string | null;
}

interface ImageList {
  items: ImageInfo[];
  total: number;
  next_cursor: string | null;
}

interface Result {
  id: string;
  metadata: Fields;
  score: number;
  matched?: Record<string, string> | null;
  box?: Crop | null;
  verified?: boolean | null;
  explanation?: Explanation | null;
}

interface Page {
  search_id: string;
  results: Result[];
  next_cursor: string | null;
  suggestions?: Result[];
  learned?: { groups: Record<string, number> };
}

interface SearchInfo {
  search_id: string;
  lens: string;
  like: string[];
  unlike: string[];
  text: string | null;
  keywords: string | null;
  has_picture: boolean;
  options: SearchOptions;
  relevant: string[];
  irrelevant: string[];
  tags: string[];
}

interface SavedSearch {
  search_id: string;
  like: string[];
  text: string | null;
  has_picture: boolean;
  relevant: number;
  irrelevant: number;
  tags: string[];
  used: number;
}

interface TagInfo {
  name: string;
  search_id: string;
  album: boolean;
  field: string | null;
  count: number;
  relevant: number;
  remaining: { estimate: number; low: number; high: number };
  precision: number | null;
}

interface TagScore {
  name: string;
  probability: number;
  applies: boolean;
  marked: boolean;
}

interface ValueCount {
  value: string | number | boolean;
  count: number;
}

interface Facet {
  name: string;
  count: number;
  distinct: number;
  values: ValueCount[];
}

interface Facets {
  total: number;
  counted: number;
  fields: Facet[];
  folders: ValueCount[];
}

interface DuplicateGroup {
  exact: boolean;
  images: ImageInfo[];
}

interface Dismissal {
  id: string;
  images: ImageInfo[];
}

interface DuplicateList {
  groups: DuplicateGroup[];
  total: number;
  next_cursor: string | null;
}

interface FileResult {
  status: number;
  id: string | null;
  error: string | null;
  pages: string[];
}

interface LensVersion {
  version: number;
  space: string;
  created: number;
  report: { held_out: { searches: number; live: number; new: number }; learned_from?: LensSources };
}

interface LensInfo {
  name: string;
  live: number;
  field: string | null;
  marks: number;
  pairs: number;
  versions: LensVersion[];
}

interface Job {
  id: string;
  collection: string;
  kind: string;
  target: string | null;
  state: "queued" | "running" | "done" | "failed";
  progress: number;
  result: JobResult | null;
  created: number;
}

interface MapStatus {
  state: "ready" | "working" | "failed";
  progress: number;
  error: string | null;
  layout: string | null;
  unplaced: number;
}

interface Group {
  id: string;
  name: string | null;
  size: number;
  x: number;
  y: number;
  typical: ImageInfo[];
}

interface Groups {
  status: MapStatus;
  total: number;
  groups: Group[];
}

interface MapPoints {
  status: MapStatus;
  total: number;
  ids: string[];
  x: number[];
  y: number[];
  groups: string[];
  values: unknown[];
}

interface AreaIds {
  ids: string[];
}

interface ImportRoot {
  path: string;
  folders: string[];
}

// Parts of those answers that the OpenAPI document leaves open.

type Explanation = {
  groups: { group: string; part: number }[];
  examples: { kind: string; id: string | null; part: number }[];
};
type SearchOptions = {
  filter?: Filter;
  collapse_copies?: boolean;
  explain?: boolean;
  measure?: string;
  method?: string;
  crop?: Crop;
  uploaded?: boolean;
  page?: number;
  pages?: number;
  match?: "detail";
  unlike_text?: string;
  text_weight?: number;
};
type LensSources = { marks: number; searches: number; pairs: number; field: string | null; images: number };
type ImportCount = "added" | "updated" | "moved" | "described" | "removed" | "missing" | "unchanged" | "skipped_count";
type JobResult = Partial<Record<ImportCount, number>> & {
  error?: string;
  went_live?: boolean;
  forgot?: boolean;
  version?: number;
  reason?: string;
  features?: string;
  details?: boolean;
  images?: number;
  unread_sidecars?: { path: string; reason: string }[];
  labels?: { matched: number; notes: string[]; unmatched: { line: number; path: string; reason: string }[] } | null;
  skipped?: { path: string; reason: string }[];
  ignored_kinds?: Record<string, number>;
  ignored_files?: { path: string; kind: string }[];
  notices?: string[];
};

// The page's own.

/** An image in a grid: a listed one, or a search's result. */
type Shown = ImageInfo & Partial<Result>;

/** What the address says. `image` and `query` name what the viewer shows over the view. */
type Place = {
  view: string;
  collection?: string;
  search?: string;
  filter?: Filter | null;
  collapse?: boolean | null;
  /** Such as `taken`, or `random.7` with its seed. */
  sort?: string | null;
  /** Those of a review. */
  tags?: string[];
  image?: string | null;
  query?: boolean;
};

type Query = {
  like?: string[];
  unlike?: string[];
  file?: Blob;
  page?: number;
  crop?: Crop | null;
  match?: "detail" | null;
  text?: string | null;
  keywords?: string | null;
  unlike_text?: string;
  text_weight?: number;
  lens?: string;
};

/** `signal` aborts when the user leaves the view. */
type Visit = {
  collection: CollectionInfo;
  place: Place;
  signal: AbortSignal;
  searchBar: import("./components/search/searchbar.js").SearchBar;
  /** Load the view anew, as when its subject is gone. */
  redraw: () => unknown;
};

type View = {
  element: HTMLElement;
  scroll?: number;
  /** Called once the element is in the document. */
  shown?: () => void;
  /** Open the viewer that the address names. `signal` aborts when it must close. */
  openViewer?: (place: Place, signal: AbortSignal) => unknown;
};

type Child = Node | string | number | false | null | undefined | Child[];
type Handlers = { [Name in keyof HTMLElementEventMap as `on${Name}`]?: (event: HTMLElementEventMap[Name]) => unknown };
type Properties = Handlers & Record<string, unknown>;
type ElementOf<Selector extends string> = Selector extends `${infer Tag}.${string}`
  ? ElementOf<Tag>
  : Selector extends keyof HTMLElementTagNameMap
    ? HTMLElementTagNameMap[Selector]
    : HTMLDivElement;
