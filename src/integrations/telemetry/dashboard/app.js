import { address, onNavigation, saveAddress } from './address.js';
import { find, setText } from './dom.js';
import { count, plural, timeOfDay } from './format.js';
import { Lanes } from './lanes.js';
import { showNews } from './news.js';
import { showProcess } from './process.js';

const POLL_MS = 1000;
/** A process whose event loop is blocked keeps the connection open and never answers. */
const PATIENCE_MS = 5000;

const lanes = new Lanes(() => void refresh());
let timer;
let fetching = false;
let wantedAgain = false;
let heardAt;
let startedAt;

async function fetchState() {
  const query = new URLSearchParams([
    ['view', address.view],
    ['search', address.search.trim()],
    ...lanes.plotted.map((name) => ['lane', name]),
  ]);
  // Not a relative URL: fetch refuses one on a page that was opened with a password in its address.
  const url = `${location.origin}${location.pathname}assets/state.json?${query}`;
  const response = await fetch(url, { signal: AbortSignal.timeout(PATIENCE_MS) });
  if (!response.ok) throw new Error(`The server answered ${response.status}.`);
  return response.json();
}

function showConnection(live) {
  if (live) heardAt = Date.now();
  document.body.dataset.connection = live ? 'live' : 'lost';
  setText(find('#status'), live ? 'Live' : 'Disconnected');
  const age = heardAt ? ` These figures are from ${timeOfDay(heardAt)}.` : '';
  setText(find('#lost'), live ? '' : `Connection lost: the process has stopped or does not answer.${age} Retrying.`);
}

function showRestart(state) {
  if (startedAt !== undefined && startedAt !== state.startedAt) {
    const words = `The process restarted at ${timeOfDay(state.startedAt)}, or another one now answers at this address.`;
    setText(find('#restarted'), `${words} Plots, counts and decisions begin there.`);
  }
  startedAt = state.startedAt;
}

function show(state) {
  const sum = (key) => count(state.lanes.reduce((total, lane) => total + lane[key], 0));
  const totals = [plural(state.lanes.length, 'lane'), `${sum('inFlight')} in flight`, `${sum('waiting')} waiting`];
  setText(find('#totals'), totals.join(' · '));
  showRestart(state);
  showProcess(state);
  lanes.show(state);
  showNews(state);
  lanes.reveal();
}

async function refresh() {
  wantedAgain = fetching;
  if (fetching || document.hidden) return;
  clearTimeout(timer);
  fetching = true;
  const state = await fetchState().catch(() => undefined);
  fetching = false;
  timer = setTimeout(() => void refresh(), wantedAgain ? 0 : POLL_MS);
  showConnection(state !== undefined);
  if (state) show(state);
}

find('#view').addEventListener('change', ({ target }) => {
  address.view = target.value;
  saveAddress();
  void refresh();
});
onNavigation(() => (find('#view').value = address.view));
addEventListener('hashchange', () => void refresh());
document.addEventListener('visibilitychange', () => void refresh());
void refresh();
