// How a model's keys compare.
import { bar } from "./chart.js";
import { html } from "./dom.js";
import { change, count, keyName, number, probability } from "./format.js";
import { section, table } from "./parts.js";
import { link } from "./route.js";

const shown = 10;

export function comparison(standings, current) {
  if (!standings) return undefined;
  if (standings instanceof Error) return section("comparison", "Comparison", standings.message);
  const { parameter, best, baseline, total } = standings;
  const keys = standings.keys.filter(({ key }, rank) => rank < shown || key === current);
  const columns = [["Key", "key"], ["Chance of being best", "wide"], [parameter, "number optional"], ["Expected regret", "number"]];
  if (baseline) columns.push([`Lift over ${baseline}`, "number"]);
  const rows = keys.map((k) => [
    html("a", { href: link({ key: k.key }) }, html("bdi", {}, keyName(k.key))),
    html("span", { class: "gauge" }, bar(k.probability_best), probability(k.probability_best)),
    number(k.mean, 4),
    number(k.expected_regret, 2),
    k.key === baseline ? "–" : k.lift && [change(k.lift.q50), html("small", {}, `${change(k.lift.q05)} to ${change(k.lift.q95)}`)],
  ].slice(0, columns.length));
  return section("comparison", "Comparison",
    `Which key has the ${best === "min" ? "lowest" : "highest"} ${parameter}. Expected regret is what choosing a key is likely to cost.`,
    html("div", { class: "card" }, table(columns, rows, keys.findIndex(({ key }) => key === current)),
      keys.length < total && html("p", { class: "hint" }, `${count(keys.length)} of ${count(total)} keys`)));
}
