// The lists of models and keys. The service searches and pages the keys, so their number does not matter.
import { html } from "./dom.js";
import { compact, count, counted, keyName } from "./format.js";
import { amend, link, route } from "./route.js";

const pageSize = 20;
const input = (id) => document.getElementById(id);
const boxes = ["flagged", "holding"];
const unfiltered = { search: undefined, flagged: undefined, holding: undefined, pages: undefined };

// For each page after the first, the key that it follows. Like the filter, it lives in the address, so Back keeps it.
function pageStarts() {
  try {
    return [...JSON.parse(route().pages ?? "[]")];
  } catch {
    return [];
  }
}

// Sets the controls from the address, and returns the arguments of the query for keys.
export function keyFilter() {
  const { search = "", ...shown } = route();
  if (input("search").value !== search) input("search").value = search;
  for (const box of boxes) input(box).checked = box in shown;
  return { limit: pageSize, after: pageStarts().at(-1), contains: search || undefined, ...ticked() };
}

const ticked = () => Object.fromEntries(boxes.map((box) => [box, input(box).checked || undefined]));

export function onKeyFilter(changed) {
  const turnTo = (starts) => {
    amend({ search: input("search").value || undefined, ...ticked(), pages: starts.length > 0 ? JSON.stringify(starts) : undefined });
    document.querySelector("#keys ul")?.scrollTo(0, 0);
    changed();
  };
  input("key-browser").addEventListener("input", () => turnTo([]));
  input("key-browser").addEventListener("click", ({ target }) => {
    const starts = pageStarts();
    if (target.id === "previous") turnTo(starts.slice(0, -1));
    else if (target.id === "next" && target.value !== starts.at(-1)) turnTo([...starts, target.value]);
  });
}

const entry = (name, href, current, ...children) => html("li", {}, html("a", { href, "data-name": name, "aria-current": current }, children));

export const modelList = (models, current) =>
  models.map((model) => entry(model.name, link({ model: model.name, key: undefined, all: undefined, ...unfiltered }), model.name === current,
    html("span", { class: "name" }, model.name),
    model.holding > 0 && html("span", { class: "tag holds", title: `A watch holds for ${counted(model.holding, "key")}` }, compact(model.holding)),
    html("small", {}, condition(model))));

let revealed;

// On a narrow screen the models are in one line, which must be scrolled to a newly chosen one.
export function revealModel(name) {
  const list = input("models");
  if (name !== revealed) list.scrollLeft = list.querySelector("[aria-current]")?.offsetLeft - list.clientWidth / 3;
  revealed = name;
}

function condition({ error, lag, keys }) {
  if (error) return "no answer";
  return lag > 1000 ? `${compact(lag)} behind` : counted(keys, "key");
}

const watchTag = (names) =>
  html("span", { class: "tag holds", title: `Holding: ${names.join(", ")}` }, names.length > 1 ? `${names.length} watches` : names[0]);

export function keyList(page, current) {
  const starts = pageStarts();
  if (page.keys.length === 0 && starts.length === 0) return html("p", { class: "hint" }, "No key matches.");
  const first = starts.length * pageSize;
  return [
    html("ul", {}, page.keys.map(({ key, n, flags, holding: watches }) => entry(key, link({ key }), key === current,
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
