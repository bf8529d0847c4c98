// The report's filters, search and theme. All of its HTML was written, and escaped, with the page.
'use strict';

const root = document.documentElement;
document.getElementById('theme')?.addEventListener('click', () => {
  const system = matchMedia('(prefers-color-scheme: dark)').matches ? 'dark' : 'light';
  root.dataset.theme = (root.dataset.theme ?? system) === 'dark' ? 'light' : 'dark';
});

const filters = document.getElementById('filters');
if (filters instanceof HTMLFormElement) browse(filters);

/** The words of an eval, whether or not its body is built yet. @param {HTMLElement} row */
function searchable(row) {
  const html = row.querySelector('noscript')?.textContent;
  if (html === undefined) return row.textContent;
  const text = html
    .replace(/<[^>]*>/g, '')
    .replaceAll('&lt;', '<')
    .replaceAll('&gt;', '>')
    .replaceAll('&quot;', '"');
  return row.children[0].textContent + text.replaceAll('&amp;', '&');
}

/** @param {HTMLFormElement} form */
function browse(form) {
  const byId = (/** @type {string} */ id) => /** @type {HTMLElement} */ (document.getElementById(id));
  const [list, count, more] = ['list', 'count', 'more'].map(byId);
  const search = /** @type {HTMLInputElement} */ (form.elements.namedItem('search'));
  const rows = [.../** @type {HTMLCollectionOf<HTMLElement>} */ (list.children)];
  const page = Number(list.dataset.page);
  /** @type {Map<HTMLElement, string>} */
  const texts = new Map();
  let limit = page;

  /** @param {HTMLElement} row */
  function textOf(row) {
    const text = texts.get(row) ?? searchable(row).toLowerCase();
    texts.set(row, text);
    return text;
  }

  /** Returns the rows that match. */
  function update() {
    const chosen = new FormData(form);
    const tags = [chosen.get('status'), chosen.get('model')].filter(Boolean).map(String);
    const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
    const matches = rows
      .filter((row) => tags.every((tag) => row.dataset.tags?.split(' ').includes(tag)))
      .filter((row) => words.every((word) => textOf(row).includes(word)));
    const shown = new Set(matches.slice(0, limit));
    for (const row of rows) row.toggleAttribute('hidden', !shown.has(row));
    for (const row of shown) {
      const unbuilt = row.querySelector('noscript');
      if (unbuilt) unbuilt.outerHTML = unbuilt.textContent;
    }
    count.textContent = matches.length > 0 ? `Showing ${shown.size} of ${matches.length}` : 'No eval matches.';
    more.hidden = shown.size === matches.length;
    return matches;
  }

  form.addEventListener('submit', (event) => event.preventDefault());
  form.addEventListener('input', () => {
    limit = page;
    update();
  });
  more.addEventListener('click', () => {
    const next = limit;
    limit += page;
    update()[next]?.querySelector('summary')?.focus();
  });
  document.addEventListener('keydown', (event) => {
    if (event.key !== '/' || event.target === search || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    search.focus();
  });
  update();
}
