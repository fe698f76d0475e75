// What has become of a model's rows, where that needs saying.
import { html } from "./dom.js";
import { count, counted } from "./format.js";
import { section } from "./parts.js";
import { notice } from "./summary.js";

function whyEmpty({ observations, rejected, filtered }) {
  if (observations > 0) return "It has no keys now.";
  const lost = [rejected > 0 && `${counted(rejected, "row")} rejected`, filtered > 0 && `${counted(filtered, "row")} left out by where`].filter(Boolean);
  return lost.length > 0 ? `No row has been learnt: ${lost.join(", and ")}.` : "No rows yet.";
}

export function empty(model) {
  const needsKey = !model.key && /[*>]/.test(model.subject ?? "");
  return notice(whyEmpty(model), " Publish some to ", html("code", {}, model.subject ?? `gibbs.obs.${model.name}`), ", or send a file with ",
    (model.required ?? []).map((field, i) => [i > 0 && ", ", html("code", {}, field)]), ":",
    html("code", { class: "command" }, `updater publish ${model.name}${needsKey ? ".KEY" : ""} rows.csv`));
}

export const rejections = (model) =>
  model.rejections && section("rejections", "Rejected rows", `${count(model.rejected)} so far in this model. The latest for each cause:`,
    html("ul", { class: "flags" }, model.rejections.map(({ field, detail, reason, sequence }) =>
      html("li", {}, html("span", {}, field && [html("bdi", {}, field), ": "], detail), html("code", {}, `${reason}, message ${sequence}`)))));
