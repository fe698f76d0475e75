// Says in words what a model and its parameters stand for. A model written in Go has no spec, and gets none.
import { counted, duration } from "./format.js";

// What a regression's linear predictor, or its formula, stands for.
function predicted({ loss, target, tau = 0.5 }) {
  const mean = `the mean of ${target}`;
  const quantile = tau === 0.5 ? `the median of ${target}` : `p${Number((100 * tau).toPrecision(12))} of ${target}`;
  return { quantile, normal: mean, linear: mean, student: mean, logistic: `the log-odds of ${target}`, "poisson-regression": `the log rate of ${target}` }[loss];
}

export function meaning({ spec, terms = [] }, name) {
  if (!spec) return undefined;
  const term = terms.find((term) => name === `${term}_sd`);
  if (term) return `how much the levels of ${term} differ`;
  const what = !spec.formula && predicted(spec);
  if (what && spec.features?.includes(name)) return `what each unit adds to ${what}`;
  if (!what || name !== "intercept") return undefined;
  return spec.features?.length || spec.categories?.length ? `${what}, with all else at 0` : what;
}

const seconds = (nanoseconds) => duration(nanoseconds / 1e9);

// The loss, the curve, and which of the rows count.
export function setup({ loss, spec = {} }) {
  return [
    loss && `${loss} loss`,
    spec.formula && `${predicted(spec) ?? spec.target} is ${spec.formula}`,
    spec.expr,
    spec.auto_window && "only the rows since the last change count",
    spec.window && `only the last ${seconds(spec.window)} count`,
    spec.window_rows && `only the last ${counted(spec.window_rows, "row")} count`,
    spec.half_life && `a row counts half after ${seconds(spec.half_life)}`,
    spec.half_life_rows && `a row counts half after ${counted(spec.half_life_rows, "row")}`,
  ].filter(Boolean).join(" · ");
}
