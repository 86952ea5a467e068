// Line icons on a grid of 24.

/** @type {(...numbers: number[]) => string} */
const circle = (x, y, r) => `M${x - r} ${y}a${r} ${r} 0 1 0 ${2 * r} 0a${r} ${r} 0 1 0 ${-2 * r} 0`;
/** @type {(...numbers: number[]) => string} */
const box = (x, y, w, h) => `M${x + 2} ${y}h${w - 4}q2 0 2 2v${h - 4}q0 2-2 2h${4 - w}q-2 0-2-2v${4 - h}q0-2 2-2`;

const PATHS = {
  alert: `${circle(12, 12, 9)}M12 7.5v5.5M12 16.4v.1`,
  back: "M14.5 6l-6 6 6 6",
  book: `${box(4, 3, 16, 18)}M10 9.5L7.5 12l2.5 2.5M14 9.5l2.5 2.5-2.5 2.5`,
  clock: `${circle(12, 12, 9)}M12 7v5l3.5 2`,
  copies: `${box(8, 8, 13, 13)}M16 5q0-2-2-2H5Q3 3 3 5v9q0 2 2 2`,
  crop: "M7 3v12q0 2 2 2h12M3 7h12q2 0 2 2v12",
  download: "M12 4v11M7.5 11l4.5 4.5 4.5-4.5M5 20h14",
  edit: "M4 20l1-4.5L16 4.5l3.5 3.5L8.5 19zM13.5 7l3.5 3.5",
  exit: "M10 4H6Q4 4 4 6v12q0 2 2 2h4M10 12h10M16 8l4 4-4 4",
  filter: "M4 7h16M7 12h10M10 17h4",
  fit: "M4 9V4h5M15 4h5v5M20 15v5h-5M9 20H4v-5",
  forward: "M9.5 6l6 6-6 6",
  grid: box(4, 4, 6.5, 6.5) + box(13.5, 4, 6.5, 6.5) + box(4, 13.5, 6.5, 6.5) + box(13.5, 13.5, 6.5, 6.5),
  key: `${circle(7.5, 12, 4)}M11.5 12H21v3.5M17 12v2.5`,
  keyboard: `${box(3, 6, 18, 12)}M7.5 10h.1M12 10h.1M16.5 10h.1M8 14h8`,
  lasso: `M7 15.3C4.6 14.2 3 12.3 3 10.2 3 6.8 7 4 12 4s9 2.8 9 6.2-4 6.3-9 6.3h-1.5${circle(8.5, 16.5, 2)}M8.5 18.5q0 2.5-3 3`,
  lens: circle(9, 12, 6) + circle(15, 12, 6),
  map: "M3 6.5L9 4l6 2.5L21 4v13.5L15 20l-6-2.5L3 20zM9 4v13.5M15 6.5V20",
  menu: "M4 7h16M4 12h16M4 17h16",
  minus: "M5 12h14",
  no: "M6.5 6.5l11 11M17.5 6.5l-11 11",
  picture: `${box(3, 4, 18, 16)}${circle(8.5, 9.5, 1.5)}M4 18.5l5-4.5 3 2.5 4.5-5 4.5 4.5`,
  plus: "M12 5v14M5 12h14",
  search: `${circle(11, 11, 6.5)}M16 16l4.5 4.5`,
  select: `${box(4, 4, 16, 16)}M8.5 12.3l2.4 2.4 4.8-5.2`,
  sort: "M12 20V8M7.5 12.5L12 8l4.5 4.5M5 4h14",
  stack: "M12 4l9 4.5-9 4.5-9-4.5zM3 12.5l9 4.5 9-4.5M3 16.5l9 4.5 9-4.5",
  tag: "M4 5q0-1 1-1h6.5l8.5 8.5-7.5 7.5L4 11.5zM8.5 8.5h.1",
  theme: `${circle(12, 12, 8.5)}M12 3.5v17M12 8l6-2M12 12l8-2.5M12 16l8.3-2.5`,
  trash: "M4 7h16M9.5 7V4h5v3M6 7l1 13h10l1-13",
  undo: "M8.5 5L4 9.5 8.5 14M4 9.5h10.5a5 5 0 0 1 0 10H11",
  upload: "M12 16V5M7.5 9L12 4.5 16.5 9M5 20h14",
  yes: "M5 12.5l4.5 4.5L19 7.5",
};

/** @typedef {keyof typeof PATHS} IconName */

/** @param {IconName} name */
export function icon(name) {
  const [svg, path] = ["svg", "path"].map((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag));
  svg.setAttribute("viewBox", "0 0 24 24");
  svg.setAttribute("aria-hidden", "true");
  path.setAttribute("d", PATHS[name]);
  svg.append(path);
  return svg;
}
