// What the server sends and takes. Positions called `at` are as drawn; those called `xyz` are the scan's own.

type Vec = [number, number, number];

interface About {
  key: string;
  points: number;
  page_points: number;
  blocks: { low: Vec; high: Vec; points: number; spacing: number }[];
  looks: string[];
  low: Vec;
  high: Vec;
  outline: Vec[];
  heights: [number, number];
  ceiling: number | null;
  turn: number;
  origin: Vec;
  origin_height: number;
  to_scan: [Vec, Vec, Vec];
}

interface Class {
  code: number;
  name: string;
  colour: string;
  clicks: number;
}

interface Click {
  xyz: Vec;
  at: Vec;
  code: number;
}

interface Preview {
  version: number;
  settled: boolean;
  error: string;
  described: number;
  compiling: boolean;
  unread_scans: number;
  network: boolean;
  held_out: [number, number] | null;
  classes: { code: number; share: number; weak: boolean }[];
  doubts: { xyz: Vec; likely: number }[];
  misses: Vec[];
}

interface Job {
  state: "running" | "done" | "failed" | "cancelled";
  began: number;
  task: string;
  done: number;
  seconds_left?: number | null;
  message?: string;
  notes?: string[];
}

interface State {
  version: number;
  id: string;
  name: string;
  export_folder: string;
  has_prior: boolean;
  problem: string;
  axes: { units: string | null; up: string };
  scans: { name: string; clicks: number }[];
  classes: Class[];
  scan: number;
  opening: { key?: string; error?: string; task?: string; done?: number };
  clicks: Click[];
  undo: string;
  redo: string;
  preview: Preview | null;
  trained: { current: boolean; fits: boolean } | null;
  jobs: { train?: Job; export?: Job };
}

interface Question {
  scan: number;
  row: number;
  at: Vec;
  guess: number;
  voxel: number;
  turn: number | null;
}

interface Graph {
  count: number;
  objects: { code: number; at: Vec; box: [Vec, Vec]; correction: { code: number; because: string } | null }[];
  links: [number, number][];
}

type Edit =
  | { kind: "label"; scan: number; row: number; code: number; at: Vec; moved_from?: Vec }
  | { kind: "change_click"; scan: number; xyz: Vec; code: number | null }
  | { kind: "add_class"; name: string }
  | { kind: "change_class"; code: number; part: "name" | "colour" | "code"; value: string }
  | { kind: "remove_class"; code: number }
  | { kind: "axes"; units: string | null; up: string }
  | { kind: "undo" | "redo" };

// The page's own.

type Colouring = "classes" | "rgb" | "intensity" | "height" | "entropy";

/** A click as it is shown. It has no `xyz` until it is saved. */
interface Marker {
  at: Vec;
  code: number;
  xyz?: Vec;
  unsaved?: boolean;
  likely?: number;
  missed?: boolean;
}

interface Hit {
  row: number;
  at: Vec;
}

/** Which points are drawn, and how large. Whatever stands between the eye and `spot` is cut away. */
interface Selection3D {
  slice: [number, number] | null;
  hidden: number[];
  pointSize: number;
  spot: { at: Vec; voxel: number } | null;
}

interface Paint {
  colouring: Colouring;
  colours: [number, string][];
  lighting: number;
}
