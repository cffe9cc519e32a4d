// The states of a slot's handle, drawn from the contract's transitions. Each arrow's number is that of a row in the table.

import { h } from './dom.js';
import { panel, table } from './parts.js';

const cell = { width: 230, height: 130 };
const box = { width: 168, height: 34 };

// Column, row and tone. A state that a later release adds goes on a row of its own.
const places = {
  AVAILABLE: [0, 0, 'plain'],
  ACQUIRED: [1, 0, 'good'],
  REPLACING: [2, 0, 'wait'],
  REPLACED: [3, 0, 'plain'],
  FAILED_NEEDS_FREEZE: [1, 1, 'warn'],
  FROZEN: [2, 1, 'bad'],
};

export function statesPanel(transitions) {
  const rows = transitions.map((move, i) => ({ ...move, number: i + 1 }));
  const names = [...new Set(rows.flatMap(({ from, to }) => [from, to]))];
  const states = new Map(names.map((name, i) => {
    const [column, row, tone] = places[name] ?? [i % 4, 2, 'plain'];
    return [name, { name, tone, x: column * cell.width, y: row * cell.height }];
  }));
  const height = Math.max(...[...states.values()].map(({ y }) => y)) + box.height;
  const viewBox = `${-box.width / 2 - 1} ${-box.height / 2 - 1} ${3 * cell.width + box.width + 2} ${height + 2}`;
  return panel('states', 'The states of a slot’s handle', 'in a proof pool',
    h('div.scroll.diagram', h('svg.states', { viewBox, role: 'img', 'aria-label': 'A diagram of the table below' },
      rows.filter(({ from, to }) => from !== to).map(({ from, to, number }) => arrow(states.get(from), states.get(to), number)),
      [...states.values()].map(node))),
    table('Transitions', [
      ['No.', (move) => move.number, 'number'],
      ['From', (move) => h('code', move.from)],
      ['On', (move) => move.on, 'prose'],
      ['To', (move) => (move.denied ? 'denied' : move.from === move.to ? 'unchanged' : h('code', move.to))],
    ], rows));
}

function node({ name, tone, x, y }) {
  return h('g', { class: tone }, h('rect', { x: x - box.width / 2, y: y - box.height / 2, ...box, rx: 8 }), h('text', { x, y }, name));
}

function arrow(from, to, number) {
  const [dx, dy] = [to.x - from.x, to.y - from.y];
  const along = (share) => ({ x: from.x + share * dx, y: from.y + share * dy });
  const edge = Math.min(Math.abs(box.width / 2 / dx), Math.abs(box.height / 2 / dy));
  // Diagonals cross in the middle, so their numbers sit before it.
  const [tip, label] = [along(1 - edge), along(dx && dy ? 0.33 : 0.48)];
  return h('g.arrow',
    h('path', { d: `M${from.x} ${from.y}L${tip.x} ${tip.y}` }),
    h('path', { d: 'M-7 -4L0 0L-7 4', transform: `translate(${tip.x} ${tip.y}) rotate(${(Math.atan2(dy, dx) * 180) / Math.PI})` }),
    h('circle', { cx: label.x, cy: label.y, r: 10 }), h('text', label, number));
}
