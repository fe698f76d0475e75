// How a model's keys compare.
import { bar } from "./chart.js";
import { html } from "./dom.js";
import { change, count, counted, keyName, number, precise, probability } from "./format.js";
import { section, table } from "./parts.js";
import { link } from "./route.js";

const shown = 10;
const tones = { better: "tag good", worse: "tag bad" };

const verdict = ({ verdict, always }) => [
  html("span", { class: tones[verdict] ?? "tag" }, verdict),
  always && html("small", {}, `${number(always.low, 2)} to ${number(always.high, 2)}`),
];

const estimate = ({ q05, q50, q95 }, format) => [format(q50), html("small", {}, `${format(q05)} to ${format(q95)}`)];

const evidence = ({ n, flags }) => [html("small", {}, counted(n, "row")), (flags ?? []).map((flag) => [" ", html("span", { class: "tag bad" }, flag)])];

export function comparison(model, standings, current) {
  if (!standings) return undefined;
  if (standings instanceof Error) return section("comparison", "Comparison", standings.message);
  const { category, best, baseline, margin, total, group, pointwise } = standings;
  const [contender, parameter] = category ? ["level", "effect"] : ["key", standings.parameter];
  if (category) current = undefined;
  const keys = standings.keys.filter(({ key }, rank) => rank < shown || key === current);
  const columns = [[category ?? "Key", "key"], ["Chance of being best", "wide"], [parameter, "number optional"], ["Expected regret", baseline ? "number optional" : "number"]];
  if (baseline) columns.push([category ? "Difference" : "Lift", "number"], ["Verdict", "number"]);
  const rows = keys.map((k) => [
    [category ? html("bdi", {}, k.key) : html("a", { href: link({ key: k.key }), "data-name": k.key }, html("bdi", {}, keyName(k.key))), evidence(k)],
    html("span", { class: "gauge" }, bar(k.probability_best), probability(k.probability_best)),
    number(k.mean, 4),
    number(k.expected_regret, 2),
    category && k.difference ? estimate(k.difference, (x) => precise(x, (k.difference.q95 - k.difference.q05) / 30)) :
    k.lift ? estimate(k.lift, change) : "–",
    k.verdict ? verdict(k) : "–",
  ].slice(0, columns.length));
  const about = [
    `Which ${contender}${category || group ? ` of ${category ?? group}` : ""} has the ${best === "min" ? "lowest" : "highest"} ${parameter}.`,
    `Expected regret is what choosing a ${contender} is likely to cost.`,
    baseline && `The ${category ? "difference" : "lift"} is against ${baseline}, with its 90% interval.`,
    baseline && margin && `A difference under ${number(margin)} counts as the same.`,
    baseline && (pointwise
      ? "The model forgets rows, so a verdict holds for one look, not for all looks together."
      : "The verdict, and the range of the difference under it, hold however often you look."),
  ];
  return section("comparison", "Comparison", about.filter(Boolean).join(" "),
    model.compare.baseline && !baseline && html("ul", { class: "flags" },
      html("li", {}, `The baseline “${model.compare.baseline}” has no rows here, so no ${contender} is set against it. Is it spelt as the ${contender} is?`)),
    html("div", { class: "card" }, table(columns, rows, keys.findIndex(({ key }) => key === current)),
      keys.length < total && html("p", { class: "hint" }, `${count(keys.length)} of ${count(total)} ${contender}s`)));
}
