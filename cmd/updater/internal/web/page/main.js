// Keeps the page in step with the service and with the address.
import { Refusal, ask, compare, explain, listModels, patience, sleep } from "./api.js";
import { comparison } from "./comparison.js";
import { concentration } from "./concentration.js";
import { render } from "./dom.js";
import { levels } from "./levels.js";
import { empty, rejections } from "./intake.js";
import { keyFilter, keyList, modelList, onKeyFilter, revealModel } from "./navigation.js";
import { parameters } from "./parameters.js";
import { amend, route } from "./route.js";
import { answered, asking, idle } from "./status.js";
import { heading, notice, reports, summary, watches } from "./summary.js";

const pause = 1000;
const part = (id) => document.getElementById(id);
const lastingRefusal = (error) => (error.lasting ? error : Promise.reject(error));

async function show(signal) {
  const view = location.hash;
  const models = await listModels(signal);
  const name = route().model ?? models[0]?.name;
  const model = models.find((m) => m.name === name);
  render(part("models"), modelList(models, name));
  revealModel(name);
  if (!model || model.error) {
    part("key-browser").hidden = true;
    render(part("view"), notice(model?.error ?? `No model is named “${name}”.`));
    return;
  }
  const page = await ask(name, "keys", keyFilter(), signal);
  if (location.hash !== view) return; // A click came meanwhile, and starts a round of its own.
  const key = route().key ?? page.keys[0]?.key;
  // Pin the choice, lest a new key or a search take its place.
  amend({ model: name, key });
  part("key-browser").hidden = model.keys === 0 || (model.keys === 1 && key === "");
  part("holding-filter").hidden = Object.keys(model.watch ?? {}).length === 0;
  render(part("keys"), keyList(page, key));
  document.title = [key, name, "updater"].filter(Boolean).join(" · ");
  const sections = await posterior(model, key, signal);
  signal.throwIfAborted();
  render(part("view"), heading(model, key), sections);
}

async function posterior(model, key, signal) {
  if (model.keys === 0 && !key) return [empty(model), rejections(model)];
  if (key === undefined) return notice("No key matches the filter.");
  const [answer, standings] = await Promise.all([
    ask(model.name, "posterior", { key, trail: true, density: true }, signal).catch(lastingRefusal),
    model.compare && (model.keys > 1 || model.compare.category) && compare(model.name, model.compare.within || model.compare.category ? { group_of: key } : {}),
  ]);
  if (answer instanceof Refusal) return notice(answer.message);
  const flags = await Promise.all(answer.flags.map((flag) => explain(flag, signal)));
  answer.trail = (answer.trail ?? []).filter((point) => point.n > 0);
  return [summary(model, answer, flags), rejections(model), parameters(model, answer), levels(answer), reports(model, answer), watches(model, answer), comparison(model, standings, key), concentration(answer)];
}

let round;

// Shows the latest answers, and again after each pause. A new call ends the one before.
async function follow() {
  round?.abort();
  const { signal } = (round = new AbortController());
  if (document.hidden) idle();
  while (!signal.aborted && !document.hidden) {
    const start = performance.now();
    asking();
    try {
      await show(AbortSignal.any([signal, AbortSignal.timeout(patience)]));
      answered();
    } catch (error) {
      if (signal.aborted) return;
      answered(error.message);
      if (!(error instanceof Refusal)) console.error(error);
    }
    // A slow answer stretches the pause, so that an open page cannot keep the service busy.
    await sleep(Math.min(Math.max(pause, 3 * (performance.now() - start)), 10 * pause));
  }
}

addEventListener("hashchange", follow);
addEventListener("visibilitychange", follow);
onKeyFilter(follow);
follow();
