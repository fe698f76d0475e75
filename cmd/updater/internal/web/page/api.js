// Asks the service. Paths are relative, so the page also works behind a proxy's prefix.
import { encode } from "./route.js";

export const patience = 20_000;

// A Refusal says why there is no answer. It is lasting if the question is at fault, not the service.
export class Refusal extends Error {}

async function get(path, signal) {
  let response, body;
  try {
    // The page's own address may hold a password, which fetch refuses.
    response = await fetch(new URL(`api/v1/${path}`, location.origin + location.pathname), { signal });
    body = await response.json();
  } catch {
    throw new Refusal("Cannot reach the updater; trying again");
  }
  if (!response.ok) throw Object.assign(new Refusal(body.error), { lasting: response.status < 500 });
  return body;
}

export const listModels = async (signal) => (await get("models", signal)).models;

export const ask = (model, kind, args, signal) => get(`models/${encodeURIComponent(model)}/${kind}?${encode(args)}`, signal);

export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

let ranking = {};

// Gives a model's latest comparison, or its Refusal. Ranking thousands of keys can take seconds,
// so this does not wait long for a new one, and asks again only after three times as long a rest.
export async function compare(model, args) {
  const question = JSON.stringify([model, args]);
  if (ranking.question !== question) ranking = { question, due: 0 };
  const mine = ranking;
  const start = performance.now();
  if (start >= mine.due) {
    mine.due = Infinity;
    const keep = (answer) => Object.assign(mine, { answer, due: start + 4 * (performance.now() - start) });
    await Promise.race([ask(model, "compare", args, AbortSignal.timeout(patience)).then(keep, keep), sleep(200)]);
  }
  return mine.answer;
}

const meanings = new Map();

export async function explain(flag, signal) {
  if (!meanings.has(flag)) meanings.set(flag, (await get(`flags/${flag}`, signal)).meaning);
  return { flag, meaning: meanings.get(flag) };
}
