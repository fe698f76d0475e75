// Each parameter's estimate, density and history.
import { chart } from "./chart.js";
import { html } from "./dom.js";
import { precise } from "./format.js";
import { band, history, line } from "./history.js";
import { meaning } from "./meaning.js";
import { figure, section } from "./parts.js";
import { link, route } from "./route.js";
import { linear } from "./scale.js";

const shownAtFirst = 12;

export function parameters(model, answer) {
  const names = route().all ? model.parameters : model.parameters.slice(0, shownAtFirst);
  return section("parameters", "Parameters", "The posterior median, and the interval that holds 90% of the posterior.",
    names.map((name) => parameter(name, meaning(model, name), answer)),
    names.length < model.parameters.length &&
      html("a", { class: "card more", href: link({ all: 1 }) }, `Show all ${model.parameters.length} parameters`));
}

const step = ({ q05, q95 }) => (q95 - q05) / 20;
const interval = (q) => `${precise(q.q05, step(q))} to ${precise(q.q95, step(q))}`;

function parameter(name, about, answer) {
  const now = answer.parameters[name];
  return html("article", { class: "card parameter" },
    html("div", { class: "estimate" },
      html("h3", {}, name, about && html("small", {}, ` · ${about}`)),
      html("p", { class: "value" }, precise(now.q50, step(now))),
      html("p", { class: "interval" }, interval(now)),
      html("p", { class: "hint" }, `mean ${precise(now.mean, step(now))}, sd ${precise(now.sd, step(now))}`)),
    figure("Density", density(name, answer.density[name], now)),
    figure("History", past(name, answer.trail)));
}

function density(name, { low, high, heights }, now) {
  if (heights.length === 0) return html("p", { class: "chart waiting" }, "The posterior sits on one value.");
  const width = (high - low) / heights.length;
  const curve = smooth(heights).map((height, i) => [low + (i + 0.5) * width, height]);
  const heightAt = (x) => {
    const place = Math.min(Math.max((x - low) / width - 0.5, 0), curve.length - 1);
    const [a, b] = [curve[Math.floor(place)][1], curve[Math.ceil(place)][1]];
    return a + (b - a) * (place % 1);
  };
  const under = (from, to, style) => ({
    style, closed: true,
    points: [[from, 0], [from, heightAt(from)], ...curve.filter(([x]) => from < x && x < to), [to, heightAt(to)], [to, 0]],
  });
  return chart({
    label: `Density of ${name}`,
    x: linear([low, high]),
    y: { ...linear([0, 1.04 * Math.max(...curve.map(([, y]) => y))]), ticks: [] },
    marks: [
      under(low, high, "tail"), under(now.q05, now.q95, "band"), { style: "line main", points: curve },
      { style: "line main thin", points: [[now.q50, 0], [now.q50, heightAt(now.q50)]] },
    ],
  });
}

// Evens out the sampling noise of a histogram, unless that would blunt a narrow peak.
function smooth(heights) {
  if (Math.max(...heights) > 0.12 * heights.reduce((sum, height) => sum + height)) return heights;
  const at = (i) => heights[Math.min(Math.max(i, 0), heights.length - 1)];
  return heights.map((_, i) => [1, 2, 3, 2, 1].reduce((sum, weight, j) => sum + weight * at(i + j - 2), 0) / 9);
}

function past(name, trail) {
  const [low, middle, high] = ["q05", "q50", "q95"].map((q) => (point) => point.parameters[name][q]);
  // The first intervals are as wide as the prior, and would flatten all the rest.
  const width = (point) => high(point) - low(point);
  const settled = trail.filter((point, i) => 2 * i >= trail.length || width(point) <= 12 * width(trail.at(-1)));
  return history({
    label: `History of ${name}`, trail,
    y: linear([...settled.map(low), ...settled.map(high)], 0.15),
    marks: [band(trail, low, high), line(trail, "main", middle)],
    describe: (point) => interval(point.parameters[name]),
  });
}
