// Charts of a key's recent past.
import { chart } from "./chart.js";
import { clock, compact, count, counted } from "./format.js";
import { link, route } from "./route.js";
import { html } from "./dom.js";
import { logarithmic, time } from "./scale.js";

const byRows = () => route().axis === "rows";
const place = (point) => (byRows() ? point.n : point.time);

// A line through one value of each point of the trail.
export const line = (trail, style, value) => ({ style: `line ${style}`, points: trail.map((point) => [place(point), value(point)]) });

export function band(trail, low, high) {
  return { style: "band", closed: true, points: [...line(trail, "", low).points, ...line(trail, "", high).points.reverse()] };
}

// The changes that lie within a trail, each once.
function changes(trail) {
  const byCount = new Map(trail.filter(({ change }) => change).map(({ change }) => [change.count, change]));
  return [...byCount.values()].filter(({ row }) => row >= trail[0].n);
}

// A trail has the times of answers, not of rows, so a row is placed between the answers on either side of it.
function placeOfRow(trail, row) {
  if (byRows()) return row;
  const i = Math.max(trail.findIndex(({ n }) => n >= row), 1);
  const [before, after] = [trail[i - 1], trail[i]];
  return before.time + ((after.time - before.time) * (row - before.n)) / (after.n - before.n);
}

export function history({ label, trail, y, marks, describe }) {
  if (trail.length < 2) return html("p", { class: "chart waiting" }, "The history appears as more rows arrive.");
  const places = trail.map(place);
  const when = (point) => (byRows() ? counted(point.n, "row") : clock(point.time, places.at(-1) - places[0]));
  return chart({
    label, y, marks,
    rules: changes(trail).map(({ row }) => ({ x: placeOfRow(trail, row), title: `The rows changed at row ${count(row)}` })),
    x: byRows() ? logarithmic(places, 0, compact) : time(places),
    probes: trail.map((point) => ({ x: place(point), text: `${when(point)}: ${describe(point)}` })),
  });
}

export const axisSwitch = () =>
  html("span", { class: "switch", role: "group", "aria-label": "Horizontal axis" },
    html("a", { href: link({ axis: undefined }), "aria-current": !byRows() }, "By time"),
    html("a", { href: link({ axis: "rows" }), "aria-current": byRows() }, "By rows"));
