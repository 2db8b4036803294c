// A small line plot of a ratio against the number of events.

import { fill, h, number, percent, svg } from "./dom.js";

const SIDE = 1000;

export function plot(history, { series, target }) {
  const samples = history.filter((sample) => sample[series] !== null);
  if (samples.length < 2) return h("div.plot.waiting", h("p.quiet", "Nothing to plot yet"));
  const last = history.at(-1).events || 1;
  const top = roundUp(Math.max(2 * (target ?? 0), 0.01, ...samples.map((sample) => sample[series])));
  const x = ({ events }) => (SIDE * events) / last;
  const y = (ratio) => SIDE * (1 - Math.min(1, ratio / top));
  const line = samples.map((sample) => `${x(sample)},${y(sample[series])}`).join(" ");
  const level = (selector, ratio) => svg(selector, { x1: 0, x2: SIDE, y1: y(ratio), y2: y(ratio) });
  const across = (sample) => ({ left: `${(100 * x(sample)) / SIDE}%` });
  const epiphanies = history.filter(
    (sample, place) => sample.epiphanies > (history[place - 1]?.epiphanies ?? 0),
  );
  const cursor = h("div");

  function point({ clientX, currentTarget }) {
    const { left, width } = currentTarget.getBoundingClientRect();
    const distance = (sample) => Math.abs(x(sample) / SIDE - (clientX - left) / width);
    const near = samples.reduce((best, sample) => (distance(sample) < distance(best) ? sample : best));
    const reading = h("span.reading", `${percent(near[series])} at ${number(near.events)} events`);
    fill(cursor, h("span.cursor", { style: across(near) }), reading);
  }

  return h(
    "div.plot",
    h(
      "div.ticks.up",
      [top, top / 2, 0].map((ratio) => h("span", percent(ratio))),
    ),
    h(
      "div.area",
      { onpointermove: point, onpointerleave: () => fill(cursor) },
      svg(
        "svg",
        { viewBox: `0 0 ${SIDE} ${SIDE}`, preserveAspectRatio: "none", "aria-hidden": "true" },
        [top, top / 2, 0].map((ratio) => level("line.grid", ratio)),
        svg("polygon.shade", {
          points: `${x(samples[0])},${SIDE} ${line} ${x(samples.at(-1))},${SIDE}`,
        }),
        target != null && level("line.target", target),
        svg("polyline.series", { points: line }),
      ),
      epiphanies.map((sample) => h("span.epiphany", { style: across(sample) })),
      cursor,
    ),
    h("div.ticks.along", h("span", "0"), h("span", `${number(last)} events`)),
  );
}

function roundUp(ratio) {
  const unit = 10 ** Math.floor(Math.log10(ratio));
  return unit * [1, 2, 3, 4, 6, 8, 10].find((step) => step * unit >= ratio * 0.999);
}
