// Fits long names into tiles and bars, and keeps what tells them apart.

import { h } from './dom.js';

const shortEnough = 24;
const tailLength = 10;

const partsOf = (name) => name.split(/(?<=[/: ])/);

/** Returns a function that leaves out of a name the middle parts which all its kin among `names` have too. Kin start alike. */
export function shortener(names) {
  const short = new Map();
  for (const kin of Map.groupBy(new Set(names), (name) => partsOf(name)[0]).values()) {
    const shared = kin.map(partsOf).reduce((common, parts) => common.filter((part) => parts.includes(part)));
    const shortened = kin.map((name) => (name.length > shortEnough ? without(shared, name) : name));
    const stillDistinct = new Set(shortened).size === kin.length;
    if (kin.length > 1 && stillDistinct) kin.forEach((name, i) => short.set(name, shortened[i]));
  }
  return (name) => short.get(name) ?? name;
}

function without(shared, name) {
  const parts = partsOf(name);
  const dropped = (i) => i > 0 && i < parts.length - 1 && shared.includes(parts[i]);
  return parts.map((part, i) => {
    if (!dropped(i)) return part;
    return dropped(i + 1) ? '' : `…${part.at(-1)}`;
  }).join('');
}

/** A name on one line. If it does not fit, it loses its middle and keeps its end, which is where names most often differ. */
export function oneLine(name) {
  const letters = [...name];
  const cut = letters.length > tailLength + 4 ? letters.length - tailLength : letters.length;
  return h('bdi.one-line', h('span', letters.slice(0, cut).join('')), h('span', letters.slice(cut).join('')));
}

/** A name that may take several lines, and breaks after its slashes first. */
export const wrapped = (name) => h('bdi.wrapped', name.split(/(?<=\/)/).map((part) => [part, h('wbr')]));
