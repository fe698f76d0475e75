// Pieces of layout that the sections share.
import { html } from "./dom.js";

export const section = (id, title, about, ...body) =>
  html("section", { id }, html("h2", {}, title), html("p", { class: "hint" }, about), body);

export const figure = (title, ...body) => html("figure", {}, html("figcaption", {}, title), body);

// Columns are [title, class]; each row is an array of cells.
export const table = (columns, rows, current) =>
  html("table", {},
    html("thead", {}, html("tr", {}, columns.map(([title, style]) => html("th", { scope: "col", class: style }, title)))),
    html("tbody", {}, rows.map((cells, r) =>
      html("tr", { "aria-current": r === current }, cells.map((cell, c) => html("td", { class: columns[c][1] }, cell))))));
