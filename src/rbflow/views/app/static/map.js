// The map of examples and prototypes, as SVG.

import { fill, h } from "./dom.js";

const [WIDTH, HEIGHT, MARGIN] = [640, 460, 18];
const OUTLYING = 0.002; // So few dots at each side are drawn on the edge, and do not squeeze the rest.

export class Chart {
  constructor(map, onchoose) {
    this.map = map;
    const every = [...map.places, ...map.prototypes.map((one) => one.place)];
    this.ends = [0, 1].map((axis) => {
      const sorted = every.map((place) => place[axis]).sort((a, b) => a - b);
      const cut = Math.floor(OUTLYING * sorted.length);
      return [sorted[cut], sorted.at(-1 - cut)];
    });
    const most = Math.max(1, ...map.prototypes.map((one) => one.support));
    const largest = map.prototypes.length > 150 ? 5 : 9;
    this.rings = map.prototypes.map((one, center) => {
      const [cx, cy] = this.at(one.place);
      const r = 3 + largest * Math.sqrt(one.support / most);
      return h("circle.ring", { cx, cy, r, style: { "--color": one.tag.color }, onclick: () => onchoose(center) });
    });
    [this.dots, this.members, this.marker] = [h("g.dots"), h("path.members"), h("g")];
    const bySize = this.rings.toSorted((a, b) => b.getAttribute("r") - a.getAttribute("r"));
    const attributes = { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": "Map of the examples and prototypes" };
    const style = { "--dot": map.places.length > 500 ? "4.5px" : "7px" };
    this.node = h("svg.map", { ...attributes, style }, this.members, this.dots, bySize, this.marker);
  }

  at(place) {
    const [x, y] = place.map((value, axis) => {
      const [low, high] = this.ends[axis];
      return high > low ? Math.min(Math.max((value - low) / (high - low), 0), 1) : 0.5;
    });
    return [MARGIN + x * (WIDTH - 2 * MARGIN), HEIGHT - MARGIN - y * (HEIGHT - 2 * MARGIN)];
  }

  /** A dot is a line of no length with round ends. */
  path(places) {
    return places.map((place) => `M${this.at(place).map((value) => value.toFixed(1))}h0`).join("");
  }

  color({ key, codes }, name) {
    const groups = key.map(() => []);
    codes.forEach((code, at) => groups[code].push(this.map.places[at]));
    const paths = groups.map((places, code) => [places.length, h("path", { d: this.path(places), style: { "--color": key[code].color } })]);
    fill(this.dots, paths.sort((a, b) => b[0] - a[0]).map(([, path]) => path));
    this.node.dataset.coloring = name;
  }

  choose(center) {
    this.rings.forEach((ring, at) => ring.classList.toggle("chosen", at === center));
    this.members.setAttribute("d", this.path(this.map.places.filter((_, at) => this.map.segments[at] === center)));
  }

  mark(place) {
    const [x, y] = this.at(place);
    fill(this.marker, h("path.case", { d: `M${x} ${y - 10}l10 10l-10 10l-10 -10z` }));
  }
}
