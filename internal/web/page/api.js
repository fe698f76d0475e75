// Asks the service. Paths are relative, so the page also works behind a proxy's prefix.
import { encode } from "./route.js";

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

const meanings = new Map();

export async function explain(flag, signal) {
  if (!meanings.has(flag)) meanings.set(flag, (await get(`flags/${flag}`, signal)).meaning);
  return { flag, meaning: meanings.get(flag) };
}
