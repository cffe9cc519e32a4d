// Draws charts. Each says its figures in words too.

import { h } from './dom.js';
import { clock } from './format.js';

export const peak = (points) => Math.max(0, ...points.map((point) => point.value));

export const axis = (...labels) => h('div.axis', labels.map((label) => h('span', label)));

export const timeAxis = (from) => axis(clock(from), 'now');

/** The frame of a chart. `marks` are drawn in a square of 100 by 100, whose top stands for `top`. */
export function frame({ title, summary, tone, top, format, labels }, marks) {
  return h('figure.chart',
    h('figcaption', h('strong', title), h('span.muted', summary)),
    h('div.scale', { 'aria-hidden': 'true' }, h('span', format(top)), h('span', '0')),
    h('svg', { class: tone, viewBox: '0 0 100 100', preserveAspectRatio: 'none', 'aria-hidden': 'true' }, h('path.rules', { d: 'M0 0H100M0 50H100M0 100H100' }), marks),
    labels);
}

/** Places points of {at, value} in the square. */
export function place(points, { from, to }, top) {
  return points.map(({ at, value }) => ({
    x: Math.min(100, (100 * (at - from)) / (to - from)).toFixed(2),
    y: (100 - (100 * value) / top).toFixed(2),
  }));
}

/** A level that stays as it is from each point to the next. */
export function steps([first, ...rest]) {
  const line = `M0 ${first.y}${rest.map(({ x, y }) => `H${x}V${y}`).join('')}H100`;
  return [h('path.area', { d: `${line}V100H0z` }), h('path.line', { d: line })];
}

/** A sum that grows from nothing, up to the last point. */
export function slope(points) {
  const line = `M0 100${points.map(({ x, y }) => `L${x} ${y}`).join('')}`;
  return [h('path.area', { d: `${line}V100z` }), h('path.line', { d: line })];
}

export function pins(points) {
  return [
    h('path.stems', { d: points.map(({ x, y }) => `M${x} 100V${y}`).join('') }),
    h('path.dots', { d: points.map(({ x, y }) => `M${x} ${y}h0`).join('') }),
  ];
}

/** Stacked bars. A column is {label, parts}, and a part is {value, tone, name}. */
export function barChart({ title, summary, format, least = 1, labels }, columns) {
  const heightOf = ({ parts }) => parts.reduce((sum, part) => sum + part.value, 0);
  const top = Math.max(least, ...columns.map(heightOf));
  const width = 100 / columns.length;
  const marks = columns.map(({ label, parts }, i) => {
    let y = 100;
    const shown = parts.filter((part) => part.value > 0);
    return h('g.column', h('title', [label, ...shown.map(({ name, value }) => `${name}: ${format(value)}`)].join('\n')),
      h('rect.backdrop', { x: i * width, y: 0, width, height: 100 }),
      shown.map(({ value, tone }) => {
        const height = (100 * value) / top;
        y -= height;
        return h('rect', { class: tone, x: (i + 0.12) * width, y, width: 0.76 * width, height });
      }));
  });
  return frame({ title, summary, top, format, labels }, marks);
}
