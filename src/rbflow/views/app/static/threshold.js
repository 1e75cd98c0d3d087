// The slider of the threshold, with the mistakes and their cost at each of its steps.

import { attempt, get } from "./api.js";
import { card, button, errorLine, fill, h, options } from "./dom.js";

const COLORS = ["var(--down)", "var(--up)"];
const number = (value) => value.toLocaleString("en", { maximumFractionDigits: 2 });

export function threshold({ classes }) {
  const [body, error] = [h("div"), errorLine()];
  const choice = h("select", { onchange: () => load({ code: choice.value }) }, options(classes, [...classes.keys()]));
  const load = (query) => attempt(error, async () => {
    fill(body, h("p.muted", "Counting…"));
    const curves = await get("mistakes", query).finally(() => fill(body));
    choice.value = curves.code;
    fill(body, slider(curves, classes.length > 0));
  });
  load({});
  return card("Mistakes and their cost", classes.length > 0 && h("p", h("label.row", "Looking for", choice)), error, body);
}

function slider({ question, origin, steps, start, kinds }, canChoose) {
  const range = h("input", { type: "range", id: "threshold", max: steps.length - 1, value: start, oninput: show });
  const [level, total, best, error] = [h("strong"), h("strong.large"), h("span"), errorLine()];
  const prices = kinds.map((kind) =>
    h("input.short", { type: "text", inputmode: "decimal", value: +kind.cost.toFixed(3), "aria-label": `${kind.name}: cost of each`, oninput: show }));
  const counts = kinds.map(() => h("strong.large"));
  const drawing = h("svg.curves", { viewBox: "0 0 100 100", preserveAspectRatio: "none", "aria-hidden": "true" });

  function show() {
    const at = range.valueAsNumber;
    const each = prices.map((input) => (input.value.trim() ? Number(input.value) : NaN));
    const valid = each.map((price) => price >= 0 && Number.isFinite(price));
    prices.forEach((input, k) => input.setAttribute("aria-invalid", !valid[k]));
    error.textContent = valid.every(Boolean) ? "" : "A cost is a number of 0 or more, such as 5 or 0.5.";
    level.textContent = steps[at];
    range.setAttribute("aria-valuetext", steps[at]);
    kinds.forEach((kind, k) => (counts[k].textContent = number(kind.counts[at])));
    if (error.textContent) return fill(total, "?");
    const costs = steps.map((_, step) => each[0] * kinds[0].counts[step] + each[1] * kinds[1].counts[step]);
    const cheapest = costs.indexOf(Math.min(...costs));
    const go = () => {
      range.value = cheapest;
      range.focus();
      show();
    };
    total.textContent = number(costs[at]);
    fill(best, canChoose && button(`Go to the cheapest, ${steps[cheapest]}`, go, ".link"));
    const top = Math.max(...costs) || 1;
    const line = (values, stroke) => h("path", { d: `M${values.map((v, step) => [step, 98 - (96 * v) / top]).join("L")}`, style: { stroke } });
    fill(drawing, kinds.map((kind, k) => line(kind.counts.map((n) => n * each[k]), COLORS[k])), line(costs, "var(--ink)"),
      h("line", { x1: at, x2: at, y1: 0, y2: 100 }));
  }

  show();
  const tile = (color, name, ...parts) => h("div.tile", { role: "group", "aria-label": name, style: { "--color": color } }, h("span", name), parts);
  return [
    h("p", h("label", { for: "threshold" }, question), " ", level),
    h("div.sweep", drawing, range, h("p.ends.muted", h("span", steps[0]), h("span", "The lines show the costs below."), h("span", steps.at(-1)))),
    h("div.tiles",
      kinds.map((kind, k) => tile(COLORS[k], kind.name, counts[k], h("span.muted", kind.among), h("span.row", "Each costs", prices[k]))),
      tile("var(--ink)", "Total cost", total, best)),
    error,
    h("p.muted", origin, " The slider does not change the model or its predictions."),
  ];
}
