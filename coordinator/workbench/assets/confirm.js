// The dialog that comes before every write.

import { post } from './api.js';
import { h, patch } from './dom.js';
import { sentence } from './format.js';
import { problem } from './parts.js';

/**
 * Asks before it posts to `path`. The body has the values of the form's `fields`. `verb` is the button's label,
 * and `danger` marks a write that stops something.
 */
export function confirm(app, { title, text, fields, verb, danger, path }) {
  const dialog = document.getElementById('dialog');
  const key = Symbol(title);
  const stillShown = (form) => form.isConnected && dialog.open;

  async function submit(event) {
    event.preventDefault();
    const form = event.target;
    const values = [...new FormData(form)].map(([name, value]) => [name, value.trim()]);
    draw({ busy: true });
    try {
      await post(path, fields && Object.fromEntries(values));
      if (stillShown(form)) dialog.close();
    } catch (error) {
      const outcome = error.status >= 400 && error.status < 500 ? 'Nothing was changed' : 'It is not known whether this took effect';
      if (stillShown(form)) draw({ refusal: `${outcome}. ${sentence(error.message)}.` });
    }
    app.refresh();
  }

  function draw({ busy, refusal }) {
    patch(dialog, h('form', { key, onsubmit: submit },
      h('h2', { id: 'dialog-title' }, title),
      text.filter(Boolean).map((paragraph) => h('p', paragraph)),
      fields,
      refusal && problem(refusal),
      h('div.buttons',
        h('button', { id: 'cancel', type: 'button', onclick: () => dialog.close() }, 'Cancel'),
        h('button', { id: 'confirm', class: danger ? 'danger' : 'primary', disabled: busy }, busy ? 'Sending…' : verb))));
  }

  draw({});
  dialog.showModal();
}

/** A field for a note, which has to be more than spaces. */
export function noteField(label) {
  return h('label', label, h('input', { id: 'note', name: 'note', required: true, pattern: '.*\\S.*', title: 'Write a few words.', maxlength: 256, autocomplete: 'off' }));
}
