// The mass outside the balls and the divergence, each against its bounds.
import { legend } from "./chart.js";
import { html } from "./dom.js";
import { counted, fromLog, number } from "./format.js";
import { history, line } from "./history.js";
import { figure, section, table } from "./parts.js";
import { linear, logarithmic } from "./scale.js";

const centres = { minimiser: "the best possible value", reference: "the reference", truth: "the known truth" };
const colours = 5;

const whyWithheld = {
  few_rows: " There are too few rows to certify any.",
  dependent_rows: " None is certified, because the rows are not independent.",
  sampler_doubt: " None is certified while the sampler has a flag raised.",
  no_floor: " Some are only estimates, because the least loss is not known.",
};

const boundTitles = {
  mean_divergence: "Mean divergence",
  radius: "Radius",
  risk_variance: "Risk, by its variance",
  risk_worst_case: "Risk, worst case",
  risk_hoeffding: "Risk, Hoeffding",
  risk_relative: "Risk, relative",
  zhang_divergence: "Zhang’s divergence",
  zhang_rate: "Zhang’s rate",
};

export function concentration({ n, monitor, trail }) {
  if (!monitor?.balls?.length) return section("concentration", "Concentration", "Not assessed yet.");
  const assessed = trail.filter((point) => point.balls?.length === monitor.balls.length);
  return section("concentration", "Concentration",
    `How much of the posterior fits worse than ${centres[monitor.centre]} by ε or more. ` +
      `A certified bound holds with ${number(100 * monitor.confidence, 6)}% confidence.` +
      (whyWithheld[monitor.withheld] ?? "") +
      (monitor.n < 0.95 * n ? ` As of ${counted(monitor.n, "row")}.` : ""),
    html("div", { class: "pair" }, masses(monitor, assessed), divergence(monitor, assessed)));
}

const status = (bound) => html("span", { class: bound.certified ? "tag good" : "tag" }, bound.certified ? "certified" : "estimate");
const mass = (p) => (p !== null && p < 0.001 ? "< 0.001" : number(p, 2));
const massBound = (ball) => Math.exp(Math.min(ball.log_mass_bound ?? NaN, 0));

function masses({ balls }, trail) {
  const colour = (i) => `ball${i % colours}`;
  return html("article", { class: "card", id: "masses" },
    figure("Mass outside each ball",
      history({
        label: "Mass outside each ball, and its bound", trail, y: linear([0, 1], 0.03),
        marks: balls.flatMap((_, i) => [
          line(trail, `${colour(i)} bound`, (point) => massBound(point.balls[i])),
          line(trail, colour(i), (point) => point.balls[i].mass_outside),
        ]),
        describe: (point) => point.balls.slice(0, colours).map((ball) => mass(ball.mass_outside)).join(" · "),
      }),
      legend([["line plain", "mass"], ["line plain bound", "its bound"]])),
    table([["Radius ε"], ["Mass outside", "number"], ["At most", "number"], ["Status", "number"]], balls.map((ball, i) => [
      legend([[`line ${colour(i)}`, number(ball.epsilon)]]),
      mass(ball.mass_outside),
      fromLog(ball.log_mass_bound),
      ball.log_mass_bound < 0 ? status(ball.log_mass_bounds.exponential) : html("span", { class: "tag" }, "too early"),
    ])));
}

function divergence(monitor, trail) {
  const series = [
    ["main", "mean", (point) => point.divergence_mean],
    ["main bound", "its bound", (point) => point.mean_divergence],
    ["ball3", "99th percentile", (point) => point.divergence_q99],
    ["ball3 bound", "radius", (point) => point.radius],
  ];
  const values = series.flatMap(([, , value]) => trail.map(value));
  const beaten = monitor.bounds.mean_divergence?.value < 0; // Then the divergences are negative, and have no logarithm.
  const y = beaten ? linear([0, ...values.filter((x) => x < 0)], 0.2) : logarithmic(values.filter((x) => x > 0), 0.05);
  return html("article", { class: "card", id: "divergence" },
    figure(`Divergence of order ρ = ${number(monitor.rho)}`,
      history({
        label: "Divergence, and its bounds", trail, y,
        marks: series.map(([style, , value]) => line(trail, style, value)),
        describe: (point) => `mean ${number(point.divergence_mean, 2)}, at most ${number(point.mean_divergence, 2)}`,
      }),
      legend(series.map(([style, text]) => [`line ${style}`, text]))),
    table([["Bound"], ["Observed", "number"], ["At most", "number"], ["Status", "number"]],
      Object.entries(monitor.bounds).map(([name, bound]) =>
        [boundTitles[name] ?? name, name === "mean_divergence" && number(monitor.divergence.mean, 2), number(bound.value, 2), status(bound)])));
}
