// The freeze button and its confirmation. This is the only write that the workbench makes.

import { post } from './api.js';
import { h, patch } from './dom.js';
import { sentence } from './format.js';
import { glyph } from './parts.js';

/** A button that freezes a pool, or all pools if that is null. */
export function freezeButton(app, pool) {
  return h('button', { id: 'freeze', type: 'button', onclick: () => confirm(app, pool) }, glyph('frozen'), pool ? 'Freeze…' : 'Freeze all…');
}

function confirm(app, pool) {
  const dialog = document.getElementById('dialog');
  const what = pool ? pool.name : 'all pools';

  async function submit(event) {
    event.preventDefault();
    const note = event.target.elements.note.value.trim();
    draw({ busy: true });
    try {
      await post(pool ? `v1/pools/${encodeURIComponent(pool.name)}/freeze` : 'v1/freeze', { reason: 'operator', note });
      dialog.close();
    } catch (error) {
      const outcome = error.status >= 400 && error.status < 500 ? 'Not frozen' : 'The freeze is not confirmed';
      draw({ problem: `✕ ${outcome}. ${sentence(error.message)}.` });
    }
    app.refresh();
  }

  function draw({ busy, problem }) {
    patch(dialog, h('form', { onsubmit: submit },
      h('h2', { id: 'dialog-title' }, `Freeze ${what}?`),
      h('p', 'Nothing new will start. Holders keep running, and waiters keep their places.'),
      h('p', h('strong', 'This page cannot undo it.'), ' That takes an operator with access to etcd.'),
      h('label', 'Why? Whoever is paged will read this.', h('input', { id: 'note', name: 'note', required: true, maxlength: 256, autocomplete: 'off' })),
      problem && h('p.problem', { role: 'alert' }, problem),
      h('div.buttons',
        h('button', { id: 'cancel', type: 'button', onclick: () => dialog.close() }, 'Cancel'),
        h('button.danger', { id: 'confirm', disabled: busy }, busy ? 'Freezing…' : `Freeze ${what}`))));
  }

  patch(dialog);
  draw({});
  dialog.showModal();
}
