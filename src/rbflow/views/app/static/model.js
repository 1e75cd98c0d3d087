// "See the model": the map, the chosen prototype, and the threshold.

import { attempt, following, get } from "./api.js";
import { card, errorLine, fill, h, options, tag } from "./dom.js";
import { examples } from "./examples.js";
import { Chart } from "./map.js";
import { threshold } from "./threshold.js";

const KEY_ENTRIES = 20;

export class ModelTab {
  constructor(page) {
    this.page = page;
    this.error = errorLine();
    [this.mapBody, this.detail, this.caseKey] = [h("div", h("p.muted", "Drawing the map…")), h("div"), h("span")];
    this.choice = h("select", { "aria-label": "Choose a prototype", onchange: () => this.choose(Number(this.choice.value)) });
    this.describe = following(() => attempt(this.error, () => this.showPrototype()));
    this.node = h("div.stack",
      h("div.halves", card("Map", this.mapBody), card("Prototype", h("p", this.choice), this.error, this.detail)),
      threshold(page.about));
    attempt(this.error, async () => this.draw(await get("map")));
  }

  draw(map) {
    this.chart = new Chart(map, (center) => this.choose(center));
    const key = h("span");
    const color = (name) => {
      const entries = map.colorings[name].key;
      this.chart.color(map.colorings[name], name);
      fill(key, entries.slice(0, KEY_ENTRIES).map(tag), entries.length > KEY_ENTRIES && "…");
    };
    const names = Object.keys(map.colorings);
    const by = h("select", { onchange: () => color(by.value) }, options([this.page.about.target, "mistakes"], names));
    if (names.length) color(names[0]);
    fill(this.mapBody, names.length > 0 && h("label.row.corner", "Color by", by),
      this.chart.node, h("p.key", key, this.caseKey), h("p.muted", map.caption));
    const centers = [...map.prototypes.keys()].sort((a, b) => map.prototypes[b].support - map.prototypes[a].support);
    fill(this.choice, options(centers.map((center) => `No. ${center} · ${map.prototypes[center].summary}`), centers));
    this.choose(centers[0]);
    this.shown();
  }

  shown() {
    const { place } = this.page;
    if (!place || !this.chart) return;
    this.chart.mark(place.at);
    fill(this.caseKey, h("span.tag.diamond", `Your case: ${place.name}`));
  }

  choose(center) {
    this.choice.value = center;
    this.chart.choose(center);
    this.describe();
  }

  async showPrototype() {
    const one = await get("prototype", { center: this.choice.value });
    fill(this.detail,
      h("p", one.summary, " ", h("span.muted", "The map shades them. Click any ring to see another.")),
      one.traits.length > 0 && [h("h3", "What sets this group apart"), h("ul", one.traits.map((text) => h("li", text)))],
      h("h3", `Its nearest ${this.page.about.noun}s`),
      examples(this.page, one.examples));
  }
}
