// The lists of models and keys. The service searches and pages the keys, so their number does not matter.
import { html } from "./dom.js";
import { compact, count, counted, keyName } from "./format.js";
import { link } from "./route.js";

const pageSize = 20;
const search = document.getElementById("search");
const flagged = document.getElementById("flagged");
const holding = document.getElementById("holding");

let listed; // The model whose keys are shown.
let starts = []; // For each page after the first, the key that it follows.

export function keyFilter(model) {
  if (model !== listed) [listed, starts, search.value, flagged.checked, holding.checked] = [model, [], "", false, false];
  return { limit: pageSize, after: starts.at(-1), contains: search.value || undefined, flagged: flagged.checked || undefined, holding: holding.checked || undefined };
}

export function onKeyFilter(changed) {
  const browser = document.getElementById("key-browser");
  browser.addEventListener("input", () => {
    starts = [];
    changed();
  });
  browser.addEventListener("click", ({ target }) => {
    if (target.id === "previous") starts.pop();
    else if (target.id === "next" && target.value !== starts.at(-1)) starts.push(target.value);
    else return;
    changed();
  });
}

const entry = (href, current, ...children) => html("li", {}, html("a", { href, "aria-current": current }, children));

export const modelList = (models, current) =>
  models.map((model) => entry(link({ model: model.name, key: undefined, all: undefined }), model.name === current,
    html("span", { class: "name" }, model.name),
    model.holding > 0 && html("span", { class: "tag holds", title: `A watch holds for ${counted(model.holding, "key")}` }, compact(model.holding)),
    html("small", {}, condition(model))));

function condition({ error, lag, keys }) {
  if (error) return "no answer";
  return lag > 1000 ? `${compact(lag)} behind` : counted(keys, "key");
}

const watchTag = (names) =>
  html("span", { class: "tag holds", title: `Holding: ${names.join(", ")}` }, names.length > 1 ? `${names.length} watches` : names[0]);

export function keyList(page, current) {
  if (page.keys.length === 0 && starts.length === 0) return html("p", { class: "hint" }, "No key matches.");
  const first = starts.length * pageSize;
  return [
    html("ul", {}, page.keys.map(({ key, n, flags, holding: watches }) => entry(link({ key }), key === current,
      html("bdi", { class: "name", title: key }, keyName(key)),
      watches && watchTag(watches),
      flags.length > 0 && html("span", { class: "dot", role: "img", title: flags.join(", "), "aria-label": "flagged" }),
      html("small", { title: counted(n, "row") }, compact(n))))),
    (page.next !== undefined || starts.length > 0) && html("div", { class: "pager" },
      html("button", { id: "previous", disabled: starts.length === 0, "aria-label": "Previous keys" }, "‹"),
      html("small", {}, `${count(first + 1)}–${count(first + page.keys.length)} of ${count(page.total)}`),
      html("button", { id: "next", value: page.next, disabled: page.next === undefined, "aria-label": "Next keys" }, "›")),
  ];
}
