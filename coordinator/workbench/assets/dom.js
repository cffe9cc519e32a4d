// Views describe elements with h(), and patch() makes the document match. Elements are changed in
// place, so focus, selection and scrolling survive a live update. A string only ever becomes text.

const svgNamespace = 'http://www.w3.org/2000/svg';
const described = new WeakMap();

// Only an instance of this class describes an element. Parsed JSON is never one, so data from the server cannot add elements.
class Description {
  constructor(tag, props, children) {
    Object.assign(this, { tag, props, children });
  }
}

/**
 * Describes an element, such as h('a.tile', {href}, 'text'). The properties are optional. Among them,
 * `style` is an object, `on…` is a listener, and a changed `key` makes a new element. Children may be
 * nested in arrays. False and null keep their place and show nothing.
 */
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split('.');
  const props = rest[0]?.constructor === Object ? { ...rest.shift() } : {};
  props.class = [...classes, props.class].filter(Boolean).join(' ') || null;
  return new Description(tag, props, rest);
}

/** Makes the children of parent match the descriptions. */
export function patch(parent, ...children) {
  const wanted = children.flat(Infinity).map((child) => (child instanceof Description ? child : text(child)));
  const keyed = new Map([...parent.children].map((node) => [described.get(node)?.props.key, node]));
  const tags = new Map(wanted.map((child) => [child.props?.key, child.tag]));
  // Remove old nodes first, so that the nodes that stay need not move. Moving a node takes its focus away.
  for (const [key, node] of keyed) {
    if (key !== undefined && tags.get(key) !== node.localName) node.remove();
  }
  let next = parent.firstChild;
  for (const child of wanted) {
    const key = child.props?.key;
    let node = key === undefined ? next : keyed.get(key);
    const isNew = !fits(node, child);
    if (isNew) {
      const replaced = key === undefined && node && described.get(node)?.props.key === undefined ? node : null;
      node = parent.insertBefore(create(child, parent), next);
      replaced?.remove();
    } else if (node !== next) {
      parent.insertBefore(node, next);
    }
    update(node, child);
    // A browser heeds autofocus only while nothing else has had the focus.
    if (isNew && child.props?.autofocus) queueMicrotask(() => node.focus());
    next = node.nextSibling;
  }
  while (next) {
    const surplus = next;
    next = next.nextSibling;
    surplus.remove();
  }
}

const text = (value) => (value === false || value == null ? '' : String(value));

function fits(node, child) {
  if (!child.tag) return node?.nodeType === Node.TEXT_NODE;
  const old = node && described.get(node);
  return old?.tag === child.tag && old.props.key === child.props.key;
}

function create(child, parent) {
  if (!child.tag) return document.createTextNode('');
  if (child.tag === 'svg' || parent.namespaceURI === svgNamespace) return document.createElementNS(svgNamespace, child.tag);
  return document.createElement(child.tag);
}

function update(node, child) {
  if (!child.tag) {
    if (node.textContent !== child) node.textContent = child;
    return;
  }
  const old = described.get(node);
  if (old === child) return;
  for (const name of Object.keys({ ...old?.props, ...child.props })) {
    if (name !== 'key' && old?.props[name] !== child.props[name]) set(node, name, child.props[name]);
  }
  described.set(node, child);
  patch(node, child.children);
}

function set(node, name, value) {
  if (name.startsWith('on')) {
    node[name] = value ?? null;
  } else if (name === 'style') {
    // The policy forbids style attributes, and allows the same through the object model.
    node.style.cssText = '';
    for (const [property, setting] of Object.entries(value ?? {})) node.style.setProperty(property, setting);
  } else if (value === false || value == null) {
    node.removeAttribute(name);
  } else {
    node.setAttribute(name, value === true ? '' : value);
  }
}
