// The top of a key's view, its reports and its watches.
import { bar } from "./chart.js";
import { html } from "./dom.js";
import { ago, compact, count, counted, number, precise, probability } from "./format.js";
import { axisSwitch, history, line } from "./history.js";
import { setup } from "./meaning.js";
import { section, table } from "./parts.js";
import { linear } from "./scale.js";

export const notice = (...text) => html("p", { class: "card notice" }, text);

export const heading = (model, key) =>
  html("div", { class: "heading" },
    html("h1", {}, model.name, Boolean(key) && [html("span", { class: "slash" }, " / "), html("bdi", {}, key)]),
    html("span", { class: "hint" }, setup(model)),
    axisSwitch());

const tile = (name, value, about, warn) =>
  html("div", { class: warn ? "warn" : undefined, title: about }, html("dt", {}, name), html("dd", {}, value));

const since = (time) => html("time", { datetime: time }, ago(time));

function changeTile({ change, n }) {
  if (!change?.count) return tile("Last change", "none", "No change has been found in this key's rows");
  const about = `${counted(change.count, "change")} so far, the last at row ${count(change.row)}. Each is an upright line in the histories.`;
  return tile("Last change", change.time ? since(change.time) : `${compact(n - change.row + 1)} rows ago`, about);
}

export const summary = (model, answer, flags) =>
  html("section", { id: "summary" },
    html("dl", { class: "card tiles" },
      tile("Rows", count(answer.n), "Observations that this answer covers"),
      tile("Last row", since(answer.last_observation), answer.last_observation),
      changeTile(answer),
      tile("Lag", model.lag > 0 ? counted(model.lag, "message") : "none", "Stored for this model, but not yet learnt", model.lag > 1000),
      tile("Rejected", count(model.rejected), `Bad rows of this model; see gibbs.rejected.${model.name}`, model.rejected > 0),
      tile("Learning rate α", number(answer.alpha), "The weight of the loss against the prior"),
      tile("Flags", flags.length > 0 ? count(flags.length) : "none", "Reasons to doubt this answer", flags.length > 0)),
    flags.length > 0 && html("ul", { class: "flags" },
      flags.map(({ flag, meaning }) => html("li", {}, html("span", {}, meaning), html("code", {}, flag)))));

export const reports = (model, { report }) =>
  report && section("reports", "Reports", "Functions of the parameters, each with its 90% interval.",
    html("div", { class: "card" },
      table([["Name", "key"], ["5%", "number"], ["Median", "number"], ["95%", "number"]],
        Object.entries(report).map(([name, { q05, q50, q95 }]) =>
          [[name, html("small", {}, html("code", {}, model.report?.[name]))], ...[q05, q50, q95].map((x) => precise(x, (q95 - q05) / 30))]))));

const shares = linear([0, 1], 0.03, (p) => `${Math.round(100 * p)}%`);

const holdsAbove = 0.95;

export function watches(model, { watch, trail, flags }) {
  return watch && section("watches", "Watches", "The probability of each condition. Above 95%, it holds.",
    Object.entries(watch).map(([name, p]) => {
      const past = (point) => point.watch?.[name];
      const holds = p > holdsAbove && !flags.includes("stale");
      return html("article", { class: "card watch" },
        html("div", {},
          html("h3", {}, name, holds && html("span", { class: "tag holds" }, "holds")),
          html("p", { class: "value" }, probability(p)), bar(p), html("code", {}, model.watch?.[name])),
        history({ label: `Probability of ${name}`, trail, y: shares, marks: [line(trail, "main", past)], describe: (point) => probability(past(point)) }));
    }));
}
