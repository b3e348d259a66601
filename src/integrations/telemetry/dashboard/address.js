// All that the reader has chosen is kept after the # of the address, so that a link or a reload shows the same.

const DEFAULTS = { search: '', order: 'health', view: 'minutes' };
const SETS = ['health', 'bound', 'mode', 'lane'];

/** The keys of DEFAULTS hold text, and the others a Set. `lane` is the lanes whose rows are open. */
export const address = {};

function read() {
  const query = new URLSearchParams(location.hash.slice(1));
  for (const [key, fallback] of Object.entries(DEFAULTS)) address[key] = query.get(key) ?? fallback;
  for (const key of SETS) address[key] = new Set(query.getAll(key));
  // The metrics spell `heldBack` as `held_back`, and follow `keep_under` with a reading's name.
  const ourWord = (word) => word.split(':')[0].replace(/_([a-z])/g, (_, letter) => letter.toUpperCase());
  for (const key of ['health', 'bound']) address[key] = new Set([...address[key]].map(ourWord));
  if (address.view !== 'hour') address.view = DEFAULTS.view;
}

export function saveAddress() {
  const query = new URLSearchParams([
    ...Object.keys(DEFAULTS).flatMap((key) => (address[key] === DEFAULTS[key] ? [] : [[key, address[key]]])),
    ...SETS.flatMap((key) => [...address[key]].map((value) => [key, value])),
  ]);
  history.replaceState(null, '', `#${query}`);
}

export const linkTo = (lane) => `#${new URLSearchParams({ lane, ...(address.view === 'hour' && { view: 'hour' }) })}`;

/** Calls `listener` now, and whenever a link or the Back button changes the address. */
export function onNavigation(listener) {
  addEventListener('hashchange', listener);
  listener();
}

onNavigation(read);
