// Moves the focus by arrow keys.

/** Moves the focus among an element's links by arrow keys, so that a whole grid takes one press of Tab. */
export function arrowKeys(event) {
  const links = [...event.currentTarget.querySelectorAll('a')];
  const at = links.indexOf(document.activeElement);
  if (at < 0 || event.altKey || event.metaKey) return;
  const from = links[at].getBoundingClientRect();
  const nearest = (direction) => links
    .map((link) => ({ link, box: link.getBoundingClientRect() }))
    .filter(({ box }) => direction * (box.top - from.top) > 1)
    .sort((a, b) => direction * (a.box.top - b.box.top) || Math.abs(a.box.left - from.left) - Math.abs(b.box.left - from.left))[0]?.link;
  const moves = {
    ArrowLeft: () => links[at - 1],
    ArrowRight: () => links[at + 1],
    ArrowUp: () => nearest(-1),
    ArrowDown: () => nearest(1),
    Home: () => links[0],
    End: () => links.at(-1),
  };
  if (!moves[event.key]) return;
  event.preventDefault();
  moves[event.key]()?.focus();
}
