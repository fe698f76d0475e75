// Turns numbers into short text. A missing value is a dash.

const orDash = (format) => (x, ...rest) => (Number.isFinite(x) ? format(x, ...rest).replace(/^-/, "−") : "–");

export const count = orDash((n) => n.toLocaleString("en-US"));

export const counted = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;

export const compact = orDash((n) => n.toLocaleString("en-US", { notation: "compact" }));

export const number = orDash((x, digits = 3) => {
  const size = Math.abs(x);
  if (size !== 0 && (size < 1e-4 || size >= 1e12)) return x.toExponential(digits - 1).replace(/\.?0*e\+?/, "e");
  return x.toLocaleString("en-US", { maximumSignificantDigits: digits });
});

// Shows just enough digits to tell apart two values that differ by step.
export const precise = orDash((x, step) => {
  if (!(step > 0) || x === 0) return number(x, 6);
  const place = Math.floor(Math.log10(step));
  const digits = Math.floor(Math.log10(Math.abs(x))) - place + 1;
  if (place < -6 || Math.abs(x) >= 1e12) return number(x, Math.min(Math.max(digits, 1), 16));
  const decimals = Math.max(-place, 0);
  return x.toLocaleString("en-US", { minimumFractionDigits: decimals, maximumFractionDigits: decimals, signDisplay: "negative" });
});

// A cloud of particles cannot vouch for exactly 0 or 1.
export const probability = orDash((p) => (p < 0.001 ? "< 0.1%" : p > 0.999 ? "> 99.9%" : `${(100 * p).toFixed(1)}%`));

export const change = orDash((x) => x.toLocaleString("en-US", { style: "percent", signDisplay: "exceptZero", minimumFractionDigits: 1 }));

// Shows a probability from its logarithm, which may be far too small for a float.
export const fromLog = orDash((log) => (log >= 0 ? "1" : log > -9 ? number(Math.exp(log), 2) : `1e${Math.ceil(log / Math.LN10)}`));

export function clock(seconds, span) {
  const date = new Date(1000 * seconds);
  if (span > 2 * 86400) return date.toLocaleString("en-GB", { day: "numeric", month: "short", hour: "2-digit", minute: "2-digit" });
  return date.toLocaleTimeString("en-GB", { timeStyle: span > 1200 ? "short" : "medium" });
}

// The largest unit of time of which there are two or more.
const unitOf = (seconds) => [[86400, "d"], [3600, "h"], [60, "min"], [1, "s"]].find(([size]) => seconds >= 2 * size);

export function duration(seconds) {
  const [size, unit] = unitOf(seconds) ?? [1, "s"];
  return `${number(seconds / size)} ${unit}`;
}

export function ago(time) {
  const seconds = (Date.now() - Date.parse(time)) / 1000;
  if (Number.isNaN(seconds)) return "never";
  const unit = unitOf(seconds);
  return unit ? `${count(Math.floor(seconds / unit[0]))} ${unit[1]} ago` : "just now";
}

export const keyName = (key) => (key === "" ? "(no key)" : key);
