// Says whether what the page shows is live. It keeps its own time, so a service that hangs cannot freeze it.
import { render } from "./dom.js";
import { ago } from "./format.js";

const lateAfter = 3000;

let waitingSince; // When the first question that has had no answer was asked. A click does not restart it.
let problem; // Why the last question failed.

function report(text) {
  document.body.classList.toggle("stale", Boolean(text));
  render(document.getElementById("status"), text ?? "Live");
}

export const asking = () => (waitingSince ??= performance.now());

export const idle = () => (waitingSince = undefined);

export function answered(failure) {
  idle();
  report((problem = failure));
}

setInterval(() => {
  const waited = performance.now() - waitingSince;
  if (waited > lateAfter) report(problem ?? `No answer for ${Math.floor(waited / 1000)} s`);
  for (const time of document.querySelectorAll("time")) render(time, ago(time.dateTime));
}, 500);
