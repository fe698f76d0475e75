// A scale maps a value to a place from 0 to 1, and offers labelled ticks.
import { clock, number, precise } from "./format.js";

const mostTicks = 5;

function extent(values, margin) {
  const finite = values.filter(Number.isFinite);
  if (finite.length === 0) return [0, 1];
  const low = Math.min(...finite);
  const high = Math.max(...finite);
  const room = high > low ? margin * (high - low) : Math.abs(low) * 1e-3 || 1;
  return [low - room, high + room];
}

function multiples(step, low, high) {
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, i) => (first + i) * step);
}

function roundStep(least) {
  const unit = 10 ** Math.floor(Math.log10(least));
  return unit * [1, 2, 5, 10].find((factor) => factor * unit >= least);
}

export function linear(values, margin = 0, label = precise) {
  const [low, high] = extent(values, margin);
  const step = roundStep((high - low) / mostTicks);
  return {
    at: (x) => (x - low) / (high - low),
    ticks: multiples(step, low, high).map((value) => ({ value, text: label(value, step) })),
  };
}

export function logarithmic(values, margin = 0, label = number) {
  const [low, high] = extent(values.map(Math.log10), margin);
  if (high - low < 1.5) return linear(values, margin);
  return {
    at: (x) => (Math.log10(x) - low) / (high - low),
    ticks: multiples(Math.ceil((high - low) / mostTicks), low, high).map((power) => ({ value: 10 ** power, text: label(10 ** power) })),
  };
}

const clockSteps = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600, 43200, 86400];

export function time(values) {
  const start = Math.min(...values);
  const span = Math.max(Math.max(...values) - start, 1);
  const step = clockSteps.find((s) => 4 * s >= span) ?? 86400 * roundStep(span / 86400 / 4);
  return {
    at: (x) => (x - start) / span,
    ticks: multiples(step, start, start + span).map((value) => ({ value, text: clock(value, span) })),
  };
}
