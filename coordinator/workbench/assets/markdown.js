// Draws the part of Markdown that the runbook uses: headings, paragraphs, tables, blocks of commands, code, emphasis and links.

import { h } from './dom.js';
import { command, table } from './parts.js';

/** The name by which a link refers to a heading. */
export const anchorOf = (title) => title.toLowerCase().replace(/[^\w -]/g, '').replaceAll(' ', '-');

/** Splits a text into blocks: {level, title} for a heading, and {lines} for anything else. */
export function blocksOf(text) {
  return text.match(/^```.*\n[^]*?^```$|(?:^.+\n?)+/gm).map((block) => {
    const [, hashes, title] = block.match(/^(#+) (.*)/) ?? [];
    return hashes ? { level: hashes.length, title } : { lines: block.trimEnd().split('\n') };
  });
}

/** Draws a block that is no heading. `link(text, target)` draws a link. */
export function drawBlock({ lines }, link) {
  if (lines[0].startsWith('```')) return command(lines.slice(1, -1).join('\n'));
  if (!lines[0].startsWith('|')) return h('p', inline(lines.join(' '), link));
  const [titles, , ...rows] = lines.map((line) => line.split('|').slice(1, -1).map((cell) => cell.trim()));
  return table(titles.join(', '), titles.map((title, i) => [inline(title, link), (row) => inline(row[i], link), 'prose']), rows);
}

function inline(text, link) {
  return text.split(/(`[^`]+`|\*\*[^*]+\*\*|\*[^*]+\*|\[[^\]]+\]\([^)]+\))/).map((part, i) => {
    if (i % 2 === 0) return part;
    if (part.startsWith('`')) return h('code', part.slice(1, -1));
    if (part.startsWith('**')) return h('strong', inline(part.slice(2, -2), link));
    if (part.startsWith('*')) return h('em', part.slice(1, -1));
    const [label, target] = part.slice(1, -1).split('](');
    return link(inline(label, link), target);
  });
}
