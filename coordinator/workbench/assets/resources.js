// A pool's named resources, with those that are out of use first.

import { disableButton, enableButton, managesMachines } from './actions.js';
import { params } from './address.js';
import { get } from './api.js';
import { h } from './dom.js';
import { count, plural } from './format.js';
import { badge } from './looks.js';
import { empty, joined, labelList, leaseLink, panel, quoted, table } from './parts.js';

const maxRows = 100;
const stateLooks = { quarantined: 'quarantined', disabled: 'disabled', cleaning: 'cleaning', held: 'held', free: 'open' };
const states = Object.keys(stateLooks);

/** Returns all the resources of a pool, which are none if it has plain slots. */
export async function loadResources(pool, signal) {
  let resources = [];
  for (let after = ''; pool.resources && after !== undefined;) {
    const page = await get(`v1/pools/${encodeURIComponent(pool.name)}/resources`, { after }, signal);
    [resources, after] = [resources.concat(page.resources), page.next];
  }
  return resources.sort((a, b) => states.indexOf(a.state) - states.indexOf(b.state));
}

export function resourcesPanel(app, { pool, resources, slots }) {
  const { resource: search = '' } = params();
  const found = search ? resources.filter((resource) => searchText(resource).includes(search.trim().toLowerCase())) : resources;
  const jobs = new Map(slots.map((slot) => [slot.lease, slot.job]));
  const oninput = ({ target }) => app.show({ resource: target.value });
  return panel('resources', 'Resources', joined(...states.map((state) => pool.resources[state] > 0 && `${count(pool.resources[state])} ${state}`)),
    (resources.length > 12 || search !== '') && h('input', { type: 'search', placeholder: 'Name, state or label', 'aria-label': 'Filter resources', value: search, oninput }),
    found.length === 0 ? empty('No resource matches.') : table('Resources', [
      ['Resource', (resource) => resource.name],
      ['State', stateBadges],
      ['Labels', (resource) => labelList(resource.labels), 'list'],
      ['Now', (resource) => [resource.lease && leaseLink(resource.lease, jobs.get(resource.lease)), notes(resource)], 'prose'],
      managesMachines() && ['', (resource) => buttons(app, resource), 'actions'],
    ], found.slice(0, maxRows), (resource) => resource.name),
    found.length > maxRows && empty(`${count(found.length - maxRows)} more. Filter to find one.`));
}

const searchText = ({ name, state, labels = {} }) => [name, state, ...Object.entries(labels).map((pair) => pair.join('='))].join(' ').toLowerCase();

function stateBadges({ state, disabled, removed }) {
  return h('span.badges', badge(stateLooks[state], state), disabled && state !== 'disabled' && badge('disabled'), removed && badge('closed', 'removed'));
}

function notes({ note, cleaner, failed_cleans: failures }) {
  return [note && h('span.note', quoted(note)), (failures || cleaner) && h('small', joined(failures && plural(failures, 'failed clean'), cleaner && `being cleaned by ${cleaner}`))];
}

function buttons(app, resource) {
  const disabled = resource.disabled || resource.state === 'disabled';
  return !resource.removed && [(disabled || resource.state === 'quarantined') && enableButton(app, resource), !disabled && disableButton(app, resource)];
}
