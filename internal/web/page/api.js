// Asks the service. Paths are relative, so the page also works behind a proxy's prefix.
import { encode } from "./route.js";

// A Refusal is the service's own answer; any other error means that it was not reached.
export class Refusal extends Error {}

async function get(path, signal) {
  // The page's own address may hold a password, which fetch refuses.
  const response = await fetch(new URL(`api/v1/${path}`, location.origin + location.pathname), { signal });
  const body = await response.json();
  if (!response.ok) throw new Refusal(body.error);
  return body;
}

export const listModels = async (signal) => (await get("models", signal)).models;

export const ask = (model, kind, args, signal) => get(`models/${encodeURIComponent(model)}/${kind}?${encode(args)}`, signal);

const meanings = new Map();

export async function explain(flag, signal) {
  if (!meanings.has(flag)) meanings.set(flag, (await get(`flags/${flag}`, signal)).meaning);
  return { flag, meaning: meanings.get(flag) };
}
