// The buttons that change something. Each shows only to a visitor who has its grant, and asks first. None unfreezes.

import { confirm, noteField } from './confirm.js';
import { h } from './dom.js';
import { glyph } from './looks.js';
import { choice, quoted } from './parts.js';
import { may, unconfined, visitor } from './visitor.js';

const poolPath = (name) => `v1/pools/${encodeURIComponent(name)}`;

const button = (app, props, label, question) => h('button', { type: 'button', ...props, onclick: () => confirm(app, question) }, label);

/** Freezes a pool, or all pools if that is null. */
export function freezeButton(app, pool) {
  const what = pool ? pool.name : 'all pools';
  return may('freeze') && (pool !== null || unconfined()) && button(app, { id: 'freeze' }, [glyph('frozen'), pool ? 'Freeze…' : 'Freeze all…'], {
    title: `Freeze ${what}?`, verb: `Freeze ${what}`, danger: true, path: pool ? `${poolPath(pool.name)}/freeze` : 'v1/freeze',
    text: [
      'Nothing new will start. Holders keep running, and waiters keep their places.',
      [h('strong', 'This page cannot undo it.'), ' That takes an operator with access to etcd.'],
    ],
    fields: [noteField('Why? Whoever is paged will read this.'), h('input', { type: 'hidden', name: 'reason', value: 'operator' })],
  });
}

const graces = [['30s', '30 seconds'], ['5m', '5 minutes'], ['1h', '1 hour'], ['0s', 'None: stop at once']];

export function revokeButton(app, lease) {
  const holds = ['held', 'lapsed'].includes(lease.state);
  const waits = ['queued', 'offered'].includes(lease.state);
  return may('manage') && (holds || waits) && button(app, { id: 'revoke' }, [glyph('revoked'), lease.stop ? 'Revoke again…' : 'Revoke…'], {
    title: ['Revoke ', quoted(lease.job), '?'], verb: 'Revoke', danger: true, path: `v1/leases/${encodeURIComponent(lease.id)}/revoke`,
    text: [
      holds ? 'Its holder is told to stop, and cannot renew once the grace is over. The slot reopens when the work is known to be gone.' : 'It leaves the line at once.',
      lease.with && 'This covers every lease of its joint claim.',
      h('strong', 'This cannot be undone.'),
    ],
    fields: [noteField('Why? Its owner will read this.'), holds && h('label', 'Grace', choice({ id: 'grace', name: 'grace' }, graces, '30s'))],
  });
}

/** Workers and resources serve every tenant, so a visitor who is confined to one cannot manage them. */
export const managesMachines = () => may('manage') && !visitor().tenant;

export function drainButton(app, { id, pool, draining }) {
  const verb = draining ? 'Undrain' : 'Drain';
  return button(app, { class: 'small', 'aria-label': `${verb} ${id}` }, `${verb}…`, {
    title: [`${verb} `, quoted(id), '?'], verb, danger: !draining, path: `${poolPath(pool)}/workers/${encodeURIComponent(id)}/${verb.toLowerCase()}`,
    text: [draining ? 'It will get new leases again.' : 'It gets no new leases until somebody undrains it, even if it registers again. Those that it has go on.'],
  });
}

const resourcePath = ({ pool, name }) => `${poolPath(pool)}/resources/${encodeURIComponent(name)}`;

export function disableButton(app, resource) {
  return button(app, { class: 'small', 'aria-label': `Disable ${resource.name}` }, 'Disable…', {
    title: `Disable ${resource.name}?`, verb: 'Disable', danger: true, path: `${resourcePath(resource)}/disable`,
    text: ['No new lease gets it until somebody enables it. A lease that has it goes on.'], fields: noteField('Why? Other operators will read this.'),
  });
}

export function enableButton(app, resource) {
  return button(app, { class: 'small', 'aria-label': `Enable ${resource.name}` }, 'Enable…', {
    title: `Enable ${resource.name}?`, verb: 'Enable', path: `${resourcePath(resource)}/enable`,
    text: ['It goes back into use. If its pool has a clean command, that has to succeed first.'], fields: [],
  });
}
