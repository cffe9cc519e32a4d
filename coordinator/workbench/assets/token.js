// The form that asks for a token, in an installation that has identities.

import { token } from './api.js';
import { h } from './dom.js';
import { problem } from './parts.js';

export function tokenForm(entered) {
  function submit(event) {
    event.preventDefault();
    entered(event.target.elements.token.value.trim());
  }
  return h('form.panel.narrow', { key: 'token', onsubmit: submit },
    h('h1', 'Enter a token'),
    h('p', 'This installation has identities. You will see what your token’s read grant reaches. The token stays in this tab.'),
    token.get() && problem('That token is not known. It may have been revoked, or have expired.'),
    h('label', 'Token', h('input', {
      id: 'token', name: 'token', type: 'password', autocomplete: 'off', required: true, autofocus: true,
      pattern: '\\s*[!-~]+\\s*', title: 'A token has only ASCII letters, digits and punctuation.',
    })),
    h('div.buttons', h('button.primary', 'Continue')));
}
