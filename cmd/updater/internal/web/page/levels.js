// The effects of a key's categories.
import { html, svg } from "./dom.js";
import { count, precise } from "./format.js";
import { section, table } from "./parts.js";
import { linear } from "./scale.js";

const percent = (share) => `${(100 * share).toFixed(2)}%`;

const interval = ({ q05, q50, q95 }, x) =>
  svg("svg", { class: "bar", "aria-hidden": true },
    svg("rect", { class: "zero", x: percent(x.at(0)), y: -10, width: 1, height: 28 }),
    svg("rect", { class: "fill", x: percent(x.at(q05)), y: 3, width: percent(x.at(q95) - x.at(q05)), height: 2 }),
    svg("circle", { class: "fill", cx: percent(x.at(q50)), cy: 4, r: 3.5 }));

function term({ name, levels, busiest }) {
  const x = linear([0, ...busiest.flatMap(({ q05, q95 }) => [q05, q95])], 0.02);
  const columns = [[name, "key"], ["Effect", "wide optional"], ["5%", "number"], ["Median", "number"], ["95%", "number"], ["Rows", "number optional"]];
  const rows = busiest.toSorted((a, b) => b.q50 - a.q50).map((l) => [
    html("bdi", {}, l.level), interval(l, x), ...[l.q05, l.q50, l.q95].map((value) => precise(value, (l.q95 - l.q05) / 30)), count(l.n),
  ]);
  return html("div", { class: "card" }, table(columns, rows),
    busiest.length < levels && html("p", { class: "hint" }, `The ${count(busiest.length)} of ${count(levels)} levels with the most rows`));
}

export const levels = ({ terms }) =>
  terms && section("levels", "Categories", "What each level adds to the linear predictor, with its 90% interval.", terms.map(term));
