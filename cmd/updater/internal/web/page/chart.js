// Draws charts as SVG. Places are shares of the box, so a chart fits any width
// without being measured.
import { html, svg } from "./dom.js";

const box = 1000;
const percent = (share) => `${(100 * share).toFixed(2)}%`;

// A mark is {style, points: [[x, y], …], closed}. A probe is {x, text}, shown under the pointer.
// A rule is {x, title}, an upright line that marks a change.
export function chart({ label, x, y, marks, probes = [], rules = [] }) {
  const long = y.ticks.some(({ text }) => text.length > 8); // Such labels go inside the chart.
  return html("div", { class: long || y.ticks.length === 0 ? "chart bare" : "chart" },
    svg("svg", { role: "img", "aria-label": label },
      y.ticks.map(({ value, text }) => {
        const top = percent(1 - y.at(value));
        return [
          svg("line", { class: "grid", x2: "100%", y1: top, y2: top }),
          svg("text", long ? { y: top, dy: -3 } : { class: "y", x: -7, y: top }, text),
        ];
      }),
      svg("line", { class: "axis", x2: "100%", y1: "100%", y2: "100%" }),
      spaced(x.ticks).map(({ value, text }) => svg("text", { class: "x", x: percent(x.at(value)), y: "100%", dy: 16 }, text)),
      svg("svg", { viewBox: `0 0 ${box} ${box}`, preserveAspectRatio: "none" },
        marks.map((mark) => svg("path", { class: mark.style, d: outline(mark, x, y) }))),
      svg("g", {}, rules.map((rule) => {
        const left = percent(x.at(rule.x));
        return svg("g", { class: "rule" }, svg("title", {}, rule.title),
          svg("line", { x1: left, x2: left, y2: "100%" }), svg("circle", { cx: left, cy: -2, r: 3.5 }));
      })),
      probes.map((probe, i) => readout(probe.text, ...[i - 1, i, i + 1].map((j) => x.at((probes[j] ?? probe).x))))));
}

// Drops ticks until their labels fit a narrow chart.
function spaced(ticks) {
  const letters = ticks.reduce((sum, tick) => sum + tick.text.length + 1, 0);
  return ticks.filter((_, i) => i % Math.ceil(letters / 40) === 0);
}

function outline({ points, closed }, x, y) {
  // Far outside the box only the direction matters, and browsers draw huge numbers badly.
  const place = (share) => (box * Math.min(Math.max(share, -100), 100)).toFixed(1);
  const steps = points
    .filter((point) => point.every(Number.isFinite))
    .map(([a, b]) => [x.at(a), 1 - y.at(b)])
    .filter((shares) => shares.every(Number.isFinite))
    .map((shares) => shares.map(place).join(" "));
  return steps.length ? `M${steps.join("L")}${closed ? "Z" : "h0"}` : "";
}

function readout(text, before, here, after) {
  return svg("g", { class: "probe" },
    svg("rect", { x: percent((before + here) / 2), width: percent(Math.max(after - before, 0) / 2), height: "100%" }),
    svg("line", { x1: percent(here), x2: percent(here), y2: "100%" }),
    svg("text", { x: "100%", y: -6 }, text));
}

export const bar = (share) =>
  svg("svg", { class: "bar", "aria-hidden": true },
    svg("rect", { class: "track", width: "100%", height: "100%", rx: 4 }),
    svg("rect", { class: "fill", width: percent(share ?? 0), height: "100%", rx: 4 }));

export const legend = (entries) =>
  html("ul", { class: "legend" }, entries.map(([style, text]) =>
    html("li", {}, svg("svg", { width: 20, height: 8, "aria-hidden": true }, svg("path", { class: style, d: "M1 4H19" })), text)));
